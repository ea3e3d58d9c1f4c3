#include "shim/conn/slot.h"

#include "shim/attach/mappings.h"
#include "shim/conn/link.h"

#include <string.h>

/* While connections come faster than this, each search for a slot goes on from the last. */
#define SEARCH_RESUMES_NS (100 * NS_PER_MS)

static _Atomic uint32_t search_index;
static _Atomic uint64_t search_began_ns;

static struct connection_slot *slot_at(uint32_t index)
{
    struct slot_block *block = mappings_slots(index / BLOCK_CONNECTIONS);
    return block ? &block->slots[index % BLOCK_CONNECTIONS] : NULL;
}

static uint32_t slots_used(void)
{
    return (uint32_t)least(atomic_load(&attachment.board->connections_used), BOARD_CONNECTIONS);
}

static uint32_t index_of(uint64_t cookie)
{
    uint32_t used = cookie && attachment.board ? slots_used() : 0;
    for (uint32_t i = 0; i < used; i++)
        if (atomic_load_explicit(&attachment.board->cookies[i], memory_order_relaxed) == cookie)
            return i;
    return BOARD_CONNECTIONS;
}

struct connection_slot *slot_find(uint64_t cookie)
{
    uint32_t index = index_of(cookie);
    struct connection_slot *slot = index < BOARD_CONNECTIONS ? slot_at(index) : NULL;
    return slot && atomic_load(&slot->opened_ns) ? slot : NULL;
}

/* The cookies tell which slots are free, without their blocks being mapped. */
static bool take_free(struct conn *conn, uint32_t index)
{
    struct connection_slot *slot =
        atomic_load(&attachment.board->cookies[index]) ? NULL : slot_at(index);
    uint64_t none = HOLDERS_FREE;
    if (!slot || !atomic_compare_exchange_strong(&slot->holders, &none, attachment.member))
        return false;
    conn->slot_index = index;
    return true;
}

/* Prefers low slots: the daemon scans all that have been used, and each block must be mapped. */
static bool take_any(struct conn *conn)
{
    uint32_t used = slots_used();
    if (conn->slot_index < used && take_free(conn, conn->slot_index))
        return true;
    uint64_t now = conn->plan.scope.now_ns;
    uint32_t index = atomic_load(&search_index);
    if (now > atomic_load(&search_began_ns) + SEARCH_RESUMES_NS || index >= used) {
        atomic_store(&search_began_ns, now);
        index = 0;
    }
    for (; index < BOARD_CONNECTIONS; index++) {
        while (index >= used &&
               !atomic_compare_exchange_weak(&attachment.board->connections_used, &used, index + 1))
            continue;
        if (take_free(conn, index))
            break;
        if (index >= used && !slot_at(index))
            return false;
    }
    atomic_store(&search_index, index);
    return index < BOARD_CONNECTIONS;
}

static void fill(struct conn *conn, struct connection_slot *slot)
{
    struct scope *scope = &conn->plan.scope;
    if (!scope->id)
        scope->id = atomic_fetch_add(&attachment.board->connection_ids, 1) + 1;
    for (int direction = 0; direction < DIRECTIONS; direction++)
        atomic_store_explicit(&slot->bytes_base[direction], slot->bytes[direction],
                              memory_order_relaxed);
    memset(&slot->id, 0, sizeof *slot - offsetof(struct connection_slot, id));
    atomic_store_explicit(&slot->id, scope->id, memory_order_relaxed);
    slot->ends = scope->ends;
    if (scope->unix_path)
        memcpy(mappings_slots(conn->slot_index / BLOCK_CONNECTIONS)
                   ->unix_paths[conn->slot_index % BLOCK_CONNECTIONS],
               scope->unix_path, strlen(scope->unix_path) + 1);
    /* Any value but 0 marks the slot as taken. */
    atomic_store_explicit(&attachment.board->cookies[conn->slot_index], conn->cookie ?: UINT64_MAX,
                          memory_order_relaxed);
    atomic_store(&slot->opened_ns, scope->now_ns);
}

static void leave(struct connection_slot *slot, uint32_t index, bool worth_keeping)
{
    bool stays = worth_keeping || slot_is_busy(slot);
    if (stays)
        atomic_store(&slot->left_ns, now_ns());
    if (!roster_remove(&slot->holders, attachment.member,
                       stays ? HOLDERS_LEFT : HOLDERS_CLEARING) ||
        stays)
        return;
    atomic_store_explicit(&slot->opened_ns, 0, memory_order_relaxed);
    atomic_store_explicit(&attachment.board->cookies[index], 0, memory_order_relaxed);
    atomic_store_explicit(&slot->holders, HOLDERS_FREE, memory_order_release);
}

static bool join(struct conn *conn, uint32_t index)
{
    struct connection_slot *slot = index < BOARD_CONNECTIONS ? slot_at(index) : NULL;
    const _Atomic uint64_t *cookie = &attachment.board->cookies[index % BOARD_CONNECTIONS];
    if (!slot || atomic_load(cookie) != conn->cookie)
        return false;
    uint64_t holders = atomic_load(&slot->holders);
    uint64_t others;
    do {
        if (holders == HOLDERS_FREE || holders == HOLDERS_CLEARING)
            return false;
        others = holders == HOLDERS_LEFT ? 0 : roster_without(holders, attachment.member);
    } while (!atomic_compare_exchange_weak(&slot->holders, &holders,
                                           roster_with(others, attachment.member)));
    if (atomic_load(cookie) != conn->cookie) { /* it was freed and taken again meanwhile */
        leave(slot, index, false);
        return false;
    }
    conn->slot_index = index;
    conn->plan.scope.id = atomic_load(&slot->id);
    return true;
}

static bool is_held(const struct conn *conn)
{
    const struct connection_slot *slot = conn_slot(conn);
    return slot_is_real(conn) && roster_has(atomic_load(&slot->holders), attachment.member) &&
           atomic_load(&slot->id) == conn->plan.scope.id;
}

static void note_sharing(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    struct connection_slot *slot = conn_slot(conn);
    if (!scope->is_shared)
        scope->is_shared = conn_may_be_shared(conn) || atomic_load(&slot->is_shared);
    if (scope->is_shared && slot_is_real(conn) && !atomic_load(&slot->is_shared))
        atomic_store(&slot->is_shared, true);
}

bool slot_claim(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    bool is_other = false;
    if (attachment.member && !atomic_load(&attachment.leaving) && !is_held(conn)) {
        uint64_t known_id = slot_is_real(conn) ? scope->id : 0;
        bool joins = conn_may_be_shared(conn) &&
                     (join(conn, conn->slot_index) || join(conn, index_of(conn->cookie)));
        if (!joins && !take_any(conn)) {
            conn->slot = &no_slot;
            attachment_untracked("more than 131072 connections: this one is not listed or counted");
            return false;
        }
        struct connection_slot *slot = slot_at(conn->slot_index);
        if (!joins) {
            conn->used |= scope->snapshot || conn->plan.seen_ns != scope->now_ns;
            fill(conn, slot);
        }
        atomic_store_explicit(&slot->fd, conn->fd, memory_order_relaxed);
        /* One that opens just now is marked when it is counted. */
        if (conn->state == CONN_OPEN && (scope->snapshot || conn->plan.seen_ns != scope->now_ns))
            atomic_store(&slot->is_established, true);
        conn->slot = slot;
        is_other = !joins || scope->id != known_id;
    }
    note_sharing(conn);
    return is_other;
}

void slot_release(struct conn *conn, bool worth_keeping)
{
    if (is_held(conn) && !conn_is_dormant(conn)) {
        if (worth_keeping)
            note_sharing(conn);
        leave(conn_slot(conn), conn->slot_index, worth_keeping);
    }
    conn->slot = &no_slot;
}

void slot_forget(struct conn *conn)
{
    conn->slot = &no_slot;
    conn->plan.scope.id = 0;
    conn->followed_cuts = 0;
}

struct draw_record *slot_find_records(struct scope *scope, struct connection_slot **slot)
{
    struct conn *conn = (struct conn *)((char *)scope - offsetof(struct conn, plan.scope));
    if (!slot_is_real(conn))
        return NULL;
    *slot = conn_slot(conn);
    struct draw_block *block = mappings_draws(conn->slot_index / BLOCK_CONNECTIONS);
    return block ? &block->records[0][conn->slot_index % BLOCK_CONNECTIONS] : NULL;
}

void slot_count_opening(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    struct connection_slot *slot = conn_slot(conn);
    if (!slot_is_real(conn) || atomic_exchange(&slot->is_established, true))
        return;
    slot->ends = scope->ends;
    atomic_fetch_add(&scope->identity->slot->connections, 1);
    if (scope->snapshot->set->trace)
        scope_report(scope, EVENT_OPENED, NULL, NULL);
}

static uint64_t slot_bytes(const struct connection_slot *slot, enum direction direction)
{
    return atomic_load(&slot->bytes[direction]) - atomic_load(&slot->bytes_base[direction]);
}

void slot_count_closing(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    if (!slot_is_real(conn) || !scope->snapshot->set->trace)
        return;
    struct event event = scope_event(scope, EVENT_CLOSED);
    event.bytes[DOWN] = slot_bytes(conn_slot(conn), DOWN);
    event.bytes[UP] = slot_bytes(conn_slot(conn), UP);
    event.messages = conn->link ? flow_messages(&conn->link->flow) : 0;
    board_post(attachment.board, &event);
}

OUT_OF_LINE void slot_show_firings(struct conn *conn)
{
    if (is_held(conn))
        scope_show_firings(&conn->plan.scope, conn_slot(conn));
}

void slot_show_obstacle(struct conn *conn)
{
    if (slot_is_real(conn))
        atomic_store_explicit(&conn_slot(conn)->is_obstructed, conn->plan.obstacle != NULL,
                              memory_order_relaxed);
}

bool slot_has_traffic(const struct conn *conn)
{
    const struct connection_slot *slot = conn_slot(conn);
    return conn->used || (slot_is_real(conn) && (slot_bytes(slot, DOWN) || slot_bytes(slot, UP)));
}
