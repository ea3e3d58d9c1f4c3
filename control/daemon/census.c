#include "control/daemon/census.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Set in a ticket while its slot is being cleared, so that no forked child takes it over. */
#define TICKET_CLOSING (1ULL << 63)

uint32_t census_process_slots(const struct board *board)
{
    return (uint32_t)least(atomic_load(&board->processes_used), BOARD_PROCESSES);
}

uint32_t census_connection_slots(const struct board *board)
{
    return (uint32_t)least(atomic_load(&board->connections_used), BOARD_CONNECTIONS);
}

/* kill(pid, 0) would take a zombie for alive. A pidfd is readable once every thread has ended. */
static bool has_died(int32_t pid)
{
    struct pollfd exit = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    if (exit.fd < 0)
        return errno == ESRCH || errno == EINVAL || errno == ENOENT;
    bool died = poll(&exit, 1, 0) == 1;
    close(exit.fd);
    return died;
}

static void free_orphans(struct board *board, const int32_t *dead_pids)
{
    uint32_t slots = census_connection_slots(board);
    for (uint32_t i = 0; i < slots; i++) {
        struct connection_slot *slot = &board->connections[i];
        uint64_t ticket = atomic_load(&slot->ticket);
        if (!ticket)
            continue;
        int32_t owner = atomic_load(&board->processes[TICKET_PROCESS(ticket)].pid);
        if ((owner && owner != dead_pids[TICKET_PROCESS(ticket)]) ||
            !atomic_compare_exchange_strong(&slot->ticket, &ticket, ticket | TICKET_CLOSING))
            continue;
        atomic_store(&slot->opened_ns, 0);
        atomic_store(&slot->ticket, 0);
    }
}

unsigned census_reap(struct board *board)
{
    int32_t dead_pids[BOARD_PROCESSES] = {0};
    unsigned live = 0;
    uint32_t slots = census_process_slots(board);
    for (uint32_t i = 0; i < slots; i++) {
        int32_t pid = atomic_load(&board->processes[i].pid);
        if (pid && has_died(pid))
            dead_pids[i] = pid;
        else if (pid)
            live++;
    }
    free_orphans(board, dead_pids);
    for (uint32_t i = 0; i < slots; i++)
        if (dead_pids[i])
            atomic_compare_exchange_strong(&board->processes[i].pid, &dead_pids[i], 0);
    return live;
}

struct totals census_totals(const struct board *board)
{
    struct totals totals = {.events_dropped = atomic_load(&board->events_dropped)};
    for (uint32_t i = census_process_slots(board); i--;) {
        const struct process_slot *process = &board->processes[i];
        totals.connections += atomic_load(&process->connections);
        totals.untracked += atomic_load(&process->untracked);
        totals.requests += atomic_load(&process->requests);
        totals.faults += atomic_load(&process->faults);
        for (int effect = 0; effect < EFFECTS; effect++)
            totals.effects[effect] += atomic_load(&process->effects[effect]);
    }
    for (uint32_t i = census_connection_slots(board); i--;)
        for (int direction = 0; direction < DIRECTIONS; direction++)
            totals.bytes[direction] += atomic_load(&board->connections[i].bytes[direction]);
    return totals;
}

bool census_process(const struct board *board, uint32_t index, struct census_process *process)
{
    *process = (struct census_process){.pid = atomic_load(&board->processes[index].pid)};
    memcpy(process->name, board->processes[index].name, sizeof process->name - 1);
    return process->pid != 0;
}

void census_clean_endpoints(struct endpoints *ends)
{
    unsigned char is_unix = 0; /* loading a bool that is neither 0 nor 1 is undefined */
    memcpy(&is_unix, &ends->is_unix, sizeof is_unix);
    ends->is_unix = is_unix != 0;
    if (ends->side > SIDE_CLIENT)
        ends->side = SIDE_ANY;
}

static void copy_active(const struct connection_slot *slot, struct census_connection *connection)
{
    for (int i = 0; i < STACK_MAX; i++) {
        uint16_t entry = atomic_load(&slot->active[i]);
        if (!entry || entry > BOARD_RULES)
            return;
        unsigned place = 0;
        while (place < connection->active_count && connection->active[place] != entry - 1)
            place++;
        if (place == connection->active_count)
            connection->active[connection->active_count++] = entry - 1;
    }
}

bool census_connection(const struct board *board, uint32_t index,
                       struct census_connection *connection)
{
    const struct connection_slot *slot = &board->connections[index];
    uint64_t ticket = atomic_load(&slot->ticket);
    if (!ticket || (ticket & TICKET_CLOSING))
        return false;
    *connection = (struct census_connection){
        .id = TICKET_ID(ticket),
        .process_index = TICKET_PROCESS(ticket),
        .opened_ns = atomic_load(&slot->opened_ns),
    };
    for (int direction = 0; direction < DIRECTIONS; direction++)
        connection->bytes[direction] =
            atomic_load(&slot->bytes[direction]) - atomic_load(&slot->bytes_base[direction]);
    memcpy(&connection->ends, &slot->ends, sizeof connection->ends);
    census_clean_endpoints(&connection->ends);
    memcpy(connection->unix_path, slot->unix_path, sizeof connection->unix_path - 1);
    copy_active(slot, connection);
    return connection->opened_ns && TICKET_ID(atomic_load(&slot->ticket)) == connection->id;
}

uint32_t census_open(const struct board *board, uint32_t *active)
{
    uint32_t open = 0;
    struct census_connection connection;
    for (uint32_t i = census_connection_slots(board); i--;) {
        if (!census_connection(board, i, &connection))
            continue;
        open++;
        for (unsigned k = 0; active && k < connection.active_count; k++)
            active[connection.active[k]]++;
    }
    return open;
}

bool census_request_cut(struct board *board, uint64_t id)
{
    bool found = false;
    struct census_connection connection;
    for (uint32_t i = census_connection_slots(board); i--;) {
        if (census_connection(board, i, &connection) && connection.id == id) {
            atomic_store(&board->connections[i].cut_id, id);
            found = true;
        }
    }
    return found;
}
