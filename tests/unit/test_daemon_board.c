/* What the daemon makes of the board, whatever hosts have written there. */
#include "control/daemon/ring.h"
#include "control/daemon/stats.h"
#include "control/util/memory.h"
#include "core/base/choice.h"
#include "tests/unit/support/daemon_rig.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define assert_count(value, path, expected)                                                        \
    assert_int_equal(                                                                              \
        json_is_integer(json_at(value, path)) ? json_integer_value(json_at(value, path)) : -1,     \
        expected)
#define assert_text(value, path, expected)                                                         \
    assert_string_equal(json_string_value(json_at(value, path)) ?: "(absent)", expected)

static struct rule add_rule(struct rig *rig, const char *body)
{
    assert_in_range(rig_call(rig, "PUT /v1/rules/a", body), 200, 201);
    return board_client_rules(&rig->host)->rules[0];
}

static void post(struct rig *rig, struct event event)
{
    board_post(rig->host.board, &event);
    daemon_drain_events(rig->daemon);
}

static void a_reset_zeroes_counters_but_not_gauges_or_steps(void **state)
{
    struct rig *rig = *state;
    struct board *board = rig->host.board;
    struct rule rule = add_rule(rig, "{'words': 'delay=1s then delay=2s then pass'}");
    uint32_t index = board_add_connection(board, board_add_process(board, getpid(), "host"));
    BOARD_SLOT(board, index)->active[0] = BOARD_SLOT(board, index)->active[1] = rule.counter + 1;
    BOARD_SLOT(board, index)->bytes[UP] = 40;
    board->rules[rule.counter].matched = 3;
    board->rules[rule.counter].fired = 1;

    assert_int_equal(rig_call(rig, "DELETE /v1/stats", NULL), 204);
    BOARD_SLOT(board, index)->bytes[UP] += 2;
    rig_call(rig, "GET /v1/stats", NULL);
    assert_count(rig->answer, "connections/total", 0);
    assert_count(rig->answer, "connections/open", 1);
    assert_count(rig->answer, "bytes/up", 2);
    assert_count(rig->answer, "rules/a/matched", 0);
    assert_count(rig->answer, "rules/a/active", 1);
    assert_count(rig->answer, "rules/a/step", 2);

    json_t *lifetime = daemon_lifetime_stats(rig->daemon);
    assert_count(lifetime, "bytes/up", 42);
    assert_count(lifetime, "rules/a/matched", 3);
    json_decref(lifetime);
}

static void a_zombie_gives_up_its_slots_and_keeps_its_counts(void **state)
{
    struct rig *rig = *state;
    struct board *board = rig->host.board;
    pid_t child = fork();
    if (!child)
        _exit(pause());
    uint32_t index = board_add_connection(board, board_add_process(board, child, "doomed"));
    board_add_connection(board, board_add_process(board, getpid(), "host"));
    assert_int_equal(daemon_live_processes(rig->daemon), 2);

    kill(child, SIGKILL);
    waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    rig_call(rig, "GET /v1/stats", NULL);
    waitpid(child, NULL, 0);
    assert_count(rig->answer, "connections/open", 1);
    assert_count(rig->answer, "connections/total", 2);
    assert_int_equal(json_array_size(json_at(rig->answer, "processes")), 1);
    assert_int_equal(BOARD_SLOT(board, index)->holders, HOLDERS_FREE);
    assert_int_equal(board->processes[0].pid, 0);
}

static void a_cut_marks_the_slot_and_publishes(void **state)
{
    struct rig *rig = *state;
    struct board *board = rig->host.board;
    uint32_t process = board_add_process(board, getpid(), "host");
    board_add_connection(board, process);
    board_add_connection(board, process);
    uint32_t generation = rig->host.published_rules->edition.generation;
    assert_int_equal(rig_call(rig, "DELETE /v1/connections/3", NULL), 404);
    assert_int_equal(rig_call(rig, "DELETE /v1/connections/2", NULL), 204);
    assert_int_equal(board_cuts(BOARD_SLOT(board, 0)), 0);
    assert_int_equal(board_cuts(BOARD_SLOT(board, 1)), CUTS_REQUESTED);
    assert_int_equal(rig->host.published_rules->edition.generation, generation + 1);
}

static void an_event_keeps_the_name_of_a_rule_that_has_gone(void **state)
{
    struct rig *rig = *state;
    struct rule rule = add_rule(rig, "{'delay': '1s'}");
    rig_call(rig, "DELETE /v1/rules", NULL);
    post(rig, board_fault_of(&rule));
    assert_text(rig->events, "0/rule", "a");
    assert_text(rig->events, "0/peer", "127.0.0.1:51234");
    assert_text(rig->events, "0/effects/0", "delay");
}

static void a_host_killed_in_mid_post_holds_up_the_ring_only_briefly(void **state)
{
    struct rig *rig = *state;
    atomic_fetch_add(&rig->host.board->events_tail, 3);
    post(rig, (struct event){.type = EVENT_CUT});
    assert_int_equal(json_array_size(rig->events), 0);
    rig_run_for(rig, RING_PATIENCE_NS);
    rig_call(rig, "GET /v1/stats", NULL);
    assert_text(rig->events, "0/type", "cut");
    assert_count(rig->answer, "events_dropped", 3);
}

static void a_full_ring_drops_and_counts(void **state)
{
    struct rig *rig = *state;
    for (int i = 0; i < BOARD_EVENTS + 10; i++)
        board_post(rig->host.board, &(struct event){.type = EVENT_CUT});
    rig_call(rig, "GET /v1/stats", NULL);
    assert_int_equal(json_array_size(rig->events), BOARD_EVENTS);
    assert_count(rig->answer, "events_dropped", 10);
}

static void a_repeated_notice_comes_once(void **state)
{
    struct rig *rig = *state;
    for (int i = 0; i < 100; i++) {
        post(rig, (struct event){.type = EVENT_NOTICE, .connection = i, .reason = "one"});
        post(rig, (struct event){.type = EVENT_NOTICE, .connection = i, .reason = "other"});
    }
    assert_int_equal(json_array_size(rig->events), 2);
    assert_text(rig->events, "1/reason", "other");
    assert_count(rig->events, "1/sequence", 2);
}

static void a_rule_at_both_ends_of_one_connection_is_told_of_once(void **state)
{
    struct rig *rig = *state;
    struct rule rule = add_rule(rig, "{'delay': '1s'}");
    struct event accepted = board_fault_of(&rule);
    struct event dialled = accepted;
    dialled.ends.side = SIDE_CLIENT;
    struct event unrelated = dialled;
    unrelated.ends.client_port++;

    post(rig, accepted);
    post(rig, accepted);
    post(rig, unrelated);
    assert_int_equal(json_array_size(rig->events), 3);
    post(rig, dialled);
    assert_text(rig->events, "4/type", "notice");
    assert_text(rig->events, "4/rule", "a");
    post(rig, accepted);
    post(rig, dialled);
    assert_int_equal(json_array_size(rig->events), 7);
}

static void a_document_can_have_the_host_header_redacted(void **state)
{
    struct rig *rig = *state;
    struct event event = {.type = EVENT_REQUEST, .host = "tenant.example"};
    post(rig, event);
    assert_int_equal(rig_call(rig, "PUT /v1/rules", "{'redact_headers': ['HOST'], 'rules': []}"),
                     200);
    post(rig, event);
    assert_text(rig->events, "0/host", "tenant.example");
    assert_text(rig->events, "1/host", "REDACTED");
}

static void history_keeps_the_last_ten_minutes(void **state)
{
    struct rig *rig = *state;
    struct rulebook book = {.memory = &(struct shared_memory){.board = rig->host.board}};
    struct stats *stats = allocate(1, sizeof *stats);
    stats->book = &book;
    stats->reader = &(struct ring_reader){0};
    board_add_process(rig->host.board, getpid(), "host");
    for (uint64_t second = 1; second <= 700; second++) {
        rig->host.board->processes[0].requests += second;
        stats_take_sample(stats, second * NS_PER_S);
        stats_reset(stats);
    }
    json_t *history = stats_history(stats);
    assert_int_equal(json_array_size(json_at(history, "samples")), 600);
    assert_count(history, "samples/0/requests", 101);
    assert_count(history, "samples/599/requests", 700);
    json_decref(history);
    free(stats);
}

static void fill_with_noise(void *memory, size_t size, uint64_t seed)
{
    for (size_t i = 0; i + sizeof seed <= size; i += sizeof seed)
        memcpy((char *)memory + i, &(uint64_t){choice_mix(seed, i)}, sizeof seed);
}

static void read_everything(struct rig *rig)
{
    const char *routes[] = {"GET /v1/stats", "GET /v1/connections?limit=1000", "GET /v1/history",
                            "GET /v1/connections?faulted=yes&order=newest"};
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        assert_int_equal(rig_call(rig, routes[i], NULL), 200);
        assert_true(json_is_object(rig->answer));
    }
    assert_int_equal(rig_call(rig, "GET /metrics", NULL), 200);
    assert_true(json_is_string(rig->answer)); /* and so it is UTF-8 */
    assert_int_equal(rig_call(rig, "GET /v1/events?backlog=200&ticks=yes&follow=no", NULL), 200);
    assert_true(json_is_string(rig->answer));
    assert_int_equal(rig_call(rig, "DELETE /v1/stats", NULL), 204);
}

static void a_board_full_of_garbage_does_no_harm(void **state)
{
    struct rig *rig = *state;
    struct board *board = rig->host.board;
    add_rule(rig, "{'words': 'repeat=cycle delay=1s count=3 then pass'}");
    fill_with_noise(board, sizeof *board, 1);
    read_everything(rig);
    memset(board, 0xff, sizeof *board);
    read_everything(rig);
}

/* Plain noise is all thrown out at the first check, so here it is made to pass those. */
static void garbage_that_looks_alive_does_no_harm(void **state)
{
    struct rig *rig = *state;
    struct board *board = rig->host.board;
    struct rule rule = add_rule(rig, "{'delay': '1s'}");
    fill_with_noise(board, sizeof *board, 2);
    board->events_tail = board->events_head = 0;
    for (uint32_t i = 0; i < BOARD_PROCESSES; i++)
        board->processes[i].pid = getpid();
    for (uint32_t i = 0; i < BOARD_CONNECTIONS; i += 2)
        BOARD_SLOT(board, i)->active[0] %= BOARD_RULES + 2;
    for (uint32_t i = 0; i < BOARD_EVENTS; i++) {
        struct event event;
        fill_with_noise(&event, sizeof event, i);
        event.type %= EVENT_TYPES + 1;
        event.rule_counter = i % 2 ? rule.counter : event.rule_counter % (BOARD_RULES + 100);
        event.rule_instance = i % 3 ? rule.instance : 0;
        board_post(board, &event);
    }
    read_everything(rig);
    assert_in_range(json_array_size(rig->events), BOARD_EVENTS / 2, BOARD_EVENTS);
    assert_int_equal(rig_call(rig, "PUT /v1/rules/b", "{'cut': 'reset'}"), 201);
    rig_call(rig, "GET /v1/stats", NULL);
    assert_count(rig->answer, "rules/b/matched", 0);
}

static void subscribers_may_leave_at_any_time(void **state)
{
    struct rig *rig = *state;
    int early = rig_send(rig, "GET /v1/events?ticks=yes", NULL);
    int late = rig_send(rig, "GET /v1/events", NULL);
    close(rig_send(rig, "GET /v1/events", NULL));
    rig_call(rig, "GET /v1/state", NULL);
    close(early);
    post(rig, (struct event){.type = EVENT_NOTICE, .reason = "first"});
    rig_call(rig, "GET /v1/state", NULL);
    board_post(rig->host.board, &(struct event){.type = EVENT_NOTICE, .reason = "last"});
    daemon_close(rig->daemon);
    rig->daemon = NULL;

    assert_int_equal(rig_await(rig, late), 200);
    assert_non_null(strstr(json_string_value(rig->answer), "\"first\""));
    assert_non_null(strstr(json_string_value(rig->answer), "\"last\""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_reset_zeroes_counters_but_not_gauges_or_steps),
        RIG_TEST(a_zombie_gives_up_its_slots_and_keeps_its_counts),
        RIG_TEST(a_cut_marks_the_slot_and_publishes),
        RIG_TEST(an_event_keeps_the_name_of_a_rule_that_has_gone),
        RIG_TEST(a_host_killed_in_mid_post_holds_up_the_ring_only_briefly),
        RIG_TEST(a_full_ring_drops_and_counts),
        RIG_TEST(a_repeated_notice_comes_once),
        RIG_TEST(a_rule_at_both_ends_of_one_connection_is_told_of_once),
        RIG_TEST(a_document_can_have_the_host_header_redacted),
        RIG_TEST(history_keeps_the_last_ten_minutes),
        RIG_TEST(a_board_full_of_garbage_does_no_harm),
        RIG_TEST(garbage_that_looks_alive_does_no_harm),
        RIG_TEST(subscribers_may_leave_at_any_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
