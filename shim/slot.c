#include "shim/slot.h"

#include "shim/link.h"

#include <string.h>

#define PROBES 32

static _Atomic uint64_t uncounted_bytes;
static _Atomic uint32_t probe_cursor;

static struct connection_slot *slot_of(const struct conn *conn)
{
    if (!conn->ticket)
        return NULL;
    struct connection_slot *slot = &conn->board->connections[conn->slot_index];
    return atomic_load(&slot->ticket) == conn->ticket ? slot : NULL;
}

static bool try_slot(struct conn *conn, uint32_t index, uint64_t expected, uint64_t ticket)
{
    _Atomic uint64_t *word = &conn->board->connections[index].ticket;
    if (atomic_load(word) != expected || !atomic_compare_exchange_strong(word, &expected, ticket))
        return false;
    conn->slot_index = index;
    return true;
}

static bool probe(struct conn *conn, uint32_t used, uint32_t probes, uint64_t ticket)
{
    for (uint32_t i = 0; used && i < probes; i++)
        if (try_slot(conn, atomic_fetch_add(&probe_cursor, 1) % used, 0, ticket))
            return true;
    return false;
}

/* Prefers slots that have been used, since the daemon scans all of those. */
static bool find_slot(struct conn *conn, uint64_t ticket)
{
    _Atomic uint32_t *used_word = &conn->board->connections_used;
    uint32_t used = (uint32_t)least(atomic_load(used_word), BOARD_CONNECTIONS);
    if ((conn->slot_index < used && try_slot(conn, conn->slot_index, 0, ticket)) ||
        probe(conn, used, (uint32_t)least(used, PROBES), ticket))
        return true;
    while (used < BOARD_CONNECTIONS)
        if (atomic_compare_exchange_weak(used_word, &used, used + 1) &&
            try_slot(conn, used, 0, ticket))
            return true;
    return probe(conn, BOARD_CONNECTIONS, 32 * PROBES, ticket);
}

static void fill_slot(struct conn *conn, struct connection_slot *slot)
{
    const struct scope *scope = &conn->plan.scope;
    for (int direction = 0; direction < DIRECTIONS; direction++)
        atomic_store(&slot->bytes_base[direction], atomic_load(&slot->bytes[direction]));
    for (int i = 0; i < STACK_MAX; i++)
        atomic_store_explicit(&slot->active[i], 0, memory_order_relaxed);
    slot->ends = scope->ends;
    const char *path = scope->unix_path ? scope->unix_path : "";
    size_t size = strlen(path) + 1;
    size_t kept = least(size, sizeof slot->unix_path);
    memcpy(slot->unix_path, path + size - kept, kept);
    atomic_store(&slot->opened_ns, scope->now_ns);
}

void slot_claim(struct conn *conn, const struct rules *rules)
{
    struct scope *scope = &conn->plan.scope;
    if (!rules->process || atomic_load(&session.leaving))
        return;
    if (conn->board != rules->board) {
        conn->used |= scope->rules || conn->plan.seen_ns != scope->now_ns;
        conn->board = rules->board;
        conn->ticket = 0;
        scope->id = atomic_fetch_add(&conn->board->connection_ids, 1) + 1;
    }
    uint64_t ticket =
        scope->id << TICKET_PROCESS_BITS | (uint64_t)(rules->process - conn->board->processes);
    if (conn->ticket == ticket)
        return;

    /* A forked child takes over its parent's slot, unless the parent has closed the socket. */
    if (!conn->ticket || !try_slot(conn, conn->slot_index, conn->ticket, ticket)) {
        conn->ticket = 0;
        if (!find_slot(conn, ticket)) {
            slot_release(conn);
            session_untracked("more than 131072 connections: this one is not listed or counted");
            return;
        }
        fill_slot(conn, &conn->board->connections[conn->slot_index]);
    }
    conn->ticket = ticket;
    struct connection_slot *slot = &conn->board->connections[conn->slot_index];
    bool serves = scope->ends.side == SIDE_SERVER;
    conn->sent_bytes = &slot->bytes[serves ? DOWN : UP];
    conn->received_bytes = &slot->bytes[serves ? UP : DOWN];
}

void slot_release(struct conn *conn)
{
    conn->sent_bytes = conn->received_bytes = &uncounted_bytes;
    uint64_t ticket = conn->ticket;
    conn->ticket = 0;
    /* First a ticket that no child expects, so that none takes over a slot half cleared. */
    if (!ticket || conn_is_dormant(conn) ||
        !try_slot(conn, conn->slot_index, ticket, ticket | 1ULL << 63))
        return;
    struct connection_slot *slot = &conn->board->connections[conn->slot_index];
    atomic_store(&slot->opened_ns, 0);
    atomic_store(&slot->ticket, 0);
}

void slot_count_opening(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    struct connection_slot *slot = slot_of(conn);
    if (!slot)
        return;
    slot->ends = scope->ends;
    atomic_fetch_add(&scope->rules->process->connections, 1);
    if (scope->rules->set->trace)
        scope_report(scope, EVENT_OPENED, NULL, NULL);
}

static uint64_t slot_bytes(const struct connection_slot *slot, enum direction direction)
{
    return atomic_load(&slot->bytes[direction]) - atomic_load(&slot->bytes_base[direction]);
}

void slot_count_closing(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    struct connection_slot *slot = slot_of(conn);
    if (!slot || !scope->rules->set->trace)
        return;
    struct event event = scope_event(scope, EVENT_CLOSED);
    event.bytes[DOWN] = slot_bytes(slot, DOWN);
    event.bytes[UP] = slot_bytes(slot, UP);
    event.messages = conn->link ? conn->link->flow.messages : 0;
    board_post(conn->board, &event);
}

void slot_show_firings(struct conn *conn)
{
    struct connection_slot *slot = slot_of(conn);
    if (!slot)
        return;
    int count = 0;
    for (struct unit *unit = conn->plan.scope.units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            if (count < STACK_MAX)
                atomic_store_explicit(&slot->active[count++], (uint16_t)(firing->rule->counter + 1),
                                      memory_order_relaxed);
    for (; count < STACK_MAX; count++)
        atomic_store_explicit(&slot->active[count], 0, memory_order_relaxed);
}

bool slot_take_cut_request(struct conn *conn)
{
    struct connection_slot *slot = slot_of(conn);
    uint64_t id = conn->plan.scope.id;
    return slot && conn->state == CONN_OPEN && atomic_load(&slot->cut_id) == id &&
           atomic_compare_exchange_strong(&slot->cut_id, &id, 0);
}

bool slot_has_traffic(const struct conn *conn)
{
    const struct connection_slot *slot = slot_of(conn);
    return conn->used || (slot && (slot_bytes(slot, DOWN) || slot_bytes(slot, UP)));
}
