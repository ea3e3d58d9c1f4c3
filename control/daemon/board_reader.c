#include "control/daemon/board_reader.h"

#include "core/shared/nodes.h"

#include <string.h>

uint32_t board_reader_process_slots(const struct board *board)
{
    return (uint32_t)least(atomic_load(&board->processes_used), BOARD_PROCESSES);
}

uint32_t board_reader_connection_slots(const struct board *board)
{
    return (uint32_t)least(atomic_load(&board->connections_used), BOARD_CONNECTIONS);
}

struct totals board_reader_totals(const struct board *board)
{
    struct totals totals = {.events_dropped = atomic_load(&board->events_dropped)};
    for (uint32_t i = board_reader_process_slots(board); i--;) {
        const struct process_slot *process = &board->processes[i];
        totals.connections += atomic_load(&process->connections);
        totals.untracked += atomic_load(&process->untracked);
        totals.lost_bytes += atomic_load(&process->lost_bytes);
        totals.requests += atomic_load(&process->requests);
        totals.faults += atomic_load(&process->faults);
        for (int effect = 0; effect < EFFECTS; effect++)
            totals.effects[effect] += atomic_load(&process->effects[effect]);
    }
    for (uint32_t i = board_reader_connection_slots(board); i--;)
        for (int direction = 0; direction < DIRECTIONS; direction++)
            totals.bytes[direction] += atomic_load(&BOARD_SLOT(board, i)->bytes[direction]);
    return totals;
}

bool board_reader_process(const struct board *board, uint32_t index, struct identity *process)
{
    const struct process_slot *slot = &board->processes[index];
    int32_t pid = atomic_load(&slot->pid);
    *process = (struct identity){.pid = (int32_t)(pid < 0 ? -(uint32_t)pid : (uint32_t)pid)};
    memcpy(process->name, slot->name, sizeof process->name - 1);
    memcpy(process->program, slot->program, sizeof process->program - 1);
    process->node = slot->node;
    process->network = slot->network;
    nodes_name(board, process->node, process->node_name);
    return process->pid != 0;
}

void board_reader_clean_endpoints(struct endpoints *ends)
{
    unsigned char is_unix = 0; /* loading a bool that is neither 0 nor 1 is undefined */
    memcpy(&is_unix, &ends->is_unix, sizeof is_unix);
    ends->is_unix = is_unix != 0;
    if (ends->side > SIDE_CLIENT)
        ends->side = SIDE_ANY;
    if (ends->wire >= WIRES)
        ends->wire = WIRE_UNKNOWN;
}

static void copy_active(const struct connection_slot *slot, struct connection_copy *connection)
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

bool board_reader_connection(const struct board *board, uint32_t index,
                             struct connection_copy *connection)
{
    const struct connection_slot *slot = BOARD_SLOT(board, index);
    uint64_t holders = atomic_load(&slot->holders);
    if (!holders_are_present(holders))
        return false;
    *connection = (struct connection_copy){
        .id = atomic_load(&slot->id),
        .process_index = (roster_last(holders) - 1U) % BOARD_PROCESSES,
        .opened_ns = atomic_load(&slot->opened_ns),
        .is_reset = board_cuts(slot) & (CUTS_REQUESTED | CUTS_RESET),
    };
    for (int direction = 0; direction < DIRECTIONS; direction++)
        connection->bytes[direction] =
            atomic_load(&slot->bytes[direction]) - atomic_load(&slot->bytes_base[direction]);
    memcpy(&connection->ends, &slot->ends, sizeof connection->ends);
    board_reader_clean_endpoints(&connection->ends);
    if (connection->ends.is_unix || connection->ends.is_greeted)
        memcpy(connection->name, BOARD_NAME(board, index), sizeof connection->name - 1);
    copy_active(slot, connection);
    return connection->opened_ns && atomic_load(&slot->id) == connection->id;
}

uint32_t board_reader_open(const struct board *board, uint32_t *active)
{
    uint32_t open = 0;
    struct connection_copy connection;
    for (uint32_t i = board_reader_connection_slots(board); i--;) {
        if (!board_reader_connection(board, i, &connection) || connection.is_reset)
            continue;
        open++;
        for (unsigned k = 0; active && k < connection.active_count; k++)
            active[connection.active[k]]++;
    }
    return open;
}

bool board_reader_request_cut(struct board *board, uint64_t id)
{
    bool found = false;
    struct connection_copy connection;
    for (uint32_t i = board_reader_connection_slots(board); i--;) {
        if (board_reader_connection(board, i, &connection) && connection.id == id &&
            !connection.is_reset) {
            board_add_cuts(BOARD_SLOT(board, i), id, CUTS_REQUESTED);
            found = true;
        }
    }
    return found;
}
