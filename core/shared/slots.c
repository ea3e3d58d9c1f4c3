#include "core/shared/slots.h"

#include "core/shared/nodes.h"

#include <string.h>

/* While connections come faster than this, each search for a slot goes on from the last. */
#define SEARCH_RESUMES_NS (100 * NS_PER_MS)

uint16_t slots_take_process(struct board *board, int32_t pid)
{
    uint32_t used = (uint32_t)least(atomic_load(&board->processes_used), BOARD_PROCESSES);
    for (uint32_t i = 0; i < BOARD_PROCESSES; i++) {
        int32_t none = 0;
        if (atomic_load(&board->processes[i].pid) ||
            !atomic_compare_exchange_strong(&board->processes[i].pid, &none, pid))
            continue;
        while (used <= i && !atomic_compare_exchange_weak(&board->processes_used, &used, i + 1))
            continue;
        return (uint16_t)(i + 1);
    }
    return 0;
}

void slots_name_process(struct board *board, struct identity *identity)
{
    identity->slot->node = identity->node = nodes_enrol(board, identity->node_name);
    identity->slot->network = identity->network;
    atomic_store(&board->nodes.has_run[identity->node], true);
    memcpy(identity->slot->name, identity->name, sizeof identity->name);
    memcpy(identity->slot->program, identity->program, sizeof identity->program);
}

/* The cookies tell which slots are free, without their blocks being mapped. */
static bool take_free(struct board *board, const struct slot_search *search, uint16_t member,
                      uint32_t index)
{
    struct connection_slot *slot =
        atomic_load(&board->cookies[index]) ? NULL : search->slot_at(index);
    uint64_t none = HOLDERS_FREE;
    return slot && atomic_compare_exchange_strong(&slot->holders, &none, member);
}

/* Prefers low slots: the daemon scans all that have been used, and each block must be mapped. */
bool slots_take(struct board *board, struct slot_search *search, uint16_t member, uint64_t now_ns,
                uint32_t *index)
{
    uint32_t used = slots_used(board);
    if (*index < used && take_free(board, search, member, *index))
        return true;
    uint32_t next = atomic_load(&search->index);
    if (now_ns > atomic_load(&search->began_ns) + SEARCH_RESUMES_NS || next >= used) {
        atomic_store(&search->began_ns, now_ns);
        next = 0;
    }
    for (; next < BOARD_CONNECTIONS; next++) {
        while (next >= used &&
               !atomic_compare_exchange_weak(&board->connections_used, &used, next + 1))
            continue;
        if (take_free(board, search, member, next)) {
            *index = next;
            break;
        }
        if (next >= used && !search->slot_at(next))
            return false;
    }
    atomic_store(&search->index, next);
    return next < BOARD_CONNECTIONS;
}

void slots_show_ends(struct board *board, uint32_t index, const struct scope *scope)
{
    nodes_note_ends(board, index, scope->identity->node, scope->identity->network, &scope->ends);
}

void slots_fill(struct board *board, uint32_t index, struct connection_slot *slot,
                struct scope *scope, uint64_t cookie)
{
    if (!scope->id)
        scope->id = atomic_fetch_add(&board->connection_ids, 1) + 1;
    for (int direction = 0; direction < DIRECTIONS; direction++)
        atomic_store_explicit(&slot->bytes_base[direction], slot->bytes[direction],
                              memory_order_relaxed);
    memset(&slot->id, 0, sizeof *slot - offsetof(struct connection_slot, id));
    atomic_store_explicit(&slot->id, scope->id, memory_order_relaxed);
    slot->ends = scope->ends;
    slots_show_ends(board, index, scope);
    /* Any value but 0 marks the slot as taken. */
    atomic_store_explicit(&board->cookies[index], cookie ?: UINT64_MAX, memory_order_relaxed);
    atomic_store(&slot->opened_ns, scope->now_ns);
}

void slots_free(struct board *board, uint32_t index, struct connection_slot *slot)
{
    nodes_note_close(board, index);
    atomic_store_explicit(&slot->opened_ns, 0, memory_order_relaxed);
    atomic_store_explicit(&board->cookies[index], 0, memory_order_relaxed);
    atomic_store_explicit(&slot->holders, HOLDERS_FREE, memory_order_release);
}

uint64_t slots_bytes(const struct connection_slot *slot, enum direction direction)
{
    return atomic_load(&slot->bytes[direction]) - atomic_load(&slot->bytes_base[direction]);
}

void slots_count_opening(struct connection_slot *slot, struct scope *scope)
{
    if (atomic_exchange(&slot->is_established, true))
        return;
    slot->ends = scope->ends;
    atomic_fetch_add(&scope->identity->slot->connections, 1);
    if (scope->snapshot->set->trace)
        scope_report(scope, EVENT_OPENED, NULL, NULL);
}

void slots_count_closing(const struct connection_slot *slot, struct scope *scope, uint32_t messages)
{
    if (!scope->snapshot->set->trace)
        return;
    struct event event = scope_event(scope, EVENT_CLOSED);
    event.bytes[DOWN] = slots_bytes(slot, DOWN);
    event.bytes[UP] = slots_bytes(slot, UP);
    event.messages = messages;
    board_post(scope->snapshot->board, &event);
}
