/* event_flood SOCKET CONNECTIONS EVENTS_PER_S SECONDS
 *
 * Stands in for hosts too busy to run in a test. It lists that many connections under the daemon's
 * first rule, prints "ready", waits for a line, reports faults at that rate, prints their number,
 * and stays until its input ends. */
#include "control/util/clock.h"
#include "control/util/text.h"
#include "core/shared/attach.h"
#include "tests/unit/support/board_client.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static uint64_t flood(struct board *board, uint32_t process, const struct rule *rule,
                      uint64_t events_per_s, uint64_t seconds)
{
    uint64_t start_ns = clock_now_ns();
    uint64_t posted = 0;
    while (posted < events_per_s * seconds) {
        usleep(1000);
        uint64_t due = events_per_s * (clock_now_ns() - start_ns) / NS_PER_S;
        for (; posted < least(due, events_per_s * seconds); posted++) {
            struct event event = board_fault_of(rule);
            event.ordinal = atomic_fetch_add(&board->rules[rule->counter].matched, 1);
            strcpy(event.target, "/search?q=flood&api_key=1234");
            atomic_fetch_add(&board->rules[rule->counter].applied, 1);
            atomic_fetch_add(&board->processes[process].faults, 1);
            board_post(board, &event);
        }
    }
    return posted;
}

int main(int argc, char **argv)
{
    uint64_t connections = 0;
    uint64_t events_per_s = 0;
    uint64_t seconds = 0;
    struct board_client client;
    if (argc != 5 || !text_to_number(argv[2], &connections) ||
        !text_to_number(argv[3], &events_per_s) || !text_to_number(argv[4], &seconds) ||
        !board_client_attach(&client, board_client_ask(argv[1], ATTACH_REQUEST)))
        return 2;

    struct rule rule = board_client_rules(&client)->rules[0];
    uint32_t process = board_add_process(client.board, getpid(), "flood");
    /* As a busy host has. Without one, the daemon would look for each socket at every change. */
    atomic_store(&client.board->processes[process].rule_thread, (uint32_t)getpid());
    for (uint64_t i = 0; i < connections; i++) {
        uint32_t index = board_add_connection(client.board, process);
        atomic_store(&BOARD_SLOT(client.board, index)->active[0], (uint16_t)(rule.counter + 1));
    }
    dprintf(STDOUT_FILENO, "ready\n");
    if (getchar() == EOF)
        return 0;
    dprintf(STDOUT_FILENO, "%" PRIu64 "\n",
            flood(client.board, process, &rule, events_per_s, seconds));
    while (getchar() != EOF)
        continue;
    return 0;
}
