#include "shim/conn/slot.h"

#include "core/shared/nodes.h"
#include "core/shared/slots.h"
#include "shim/attach/mappings.h"
#include "shim/conn/ends.h"
#include "shim/conn/link.h"

#include <string.h>

static struct connection_slot *slot_at(uint32_t index)
{
    struct slot_block *block = mappings_slots(index / BLOCK_CONNECTIONS);
    return block ? &block->slots[index % BLOCK_CONNECTIONS] : NULL;
}

static struct slot_search search = {.slot_at = slot_at};

static uint32_t index_of(uint64_t cookie)
{
    uint32_t used = cookie && attachment.board ? slots_used(attachment.board) : 0;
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

static char *name_of(const struct conn *conn)
{
    return mappings_slots(conn->slot_index / BLOCK_CONNECTIONS)
        ->names[conn->slot_index % BLOCK_CONNECTIONS];
}

static void fill(struct conn *conn, struct connection_slot *slot)
{
    struct scope *scope = &conn->plan.scope;
    if (scope->unix_path)
        memcpy(name_of(conn), scope->unix_path, strlen(scope->unix_path) + 1);
    slots_fill(attachment.board, conn->slot_index, slot, scope, conn->cookie);
}

static void leave(struct connection_slot *slot, uint32_t index, bool worth_keeping)
{
    bool stays = worth_keeping || slot_is_busy(slot);
    if (stays)
        atomic_store(&slot->left_ns, now_ns());
    if (roster_remove(&slot->holders, attachment.member, stays ? HOLDERS_LEFT : HOLDERS_CLEARING) &&
        !stays)
        slots_free(attachment.board, index, slot);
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
        if (!joins && !slots_take(attachment.board, &search, attachment.member, scope->now_ns,
                                  &conn->slot_index)) {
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

static bool shows_dial(const struct conn *conn)
{
    return attachment.identity.node && conn->family != AF_UNIX && slot_is_real(conn);
}

void slot_before_dial(struct conn *conn)
{
    if (shows_dial(conn) && !conn->plan.scope.ends.client_port)
        nodes_note_dial(attachment.board, conn->slot_index, attachment.identity.node,
                        conn->plan.scope.ends.port, now_ns());
}

void slot_after_dial(struct conn *conn)
{
    if (!shows_dial(conn))
        return;
    ends_learn_local(conn);
    slots_show_ends(attachment.board, conn->slot_index, &conn->plan.scope);
}

void slot_count_opening(struct conn *conn)
{
    if (slot_is_real(conn))
        slots_count_opening(conn_slot(conn), &conn->plan.scope);
}

void slot_count_closing(struct conn *conn)
{
    if (slot_is_real(conn))
        slots_count_closing(conn_slot(conn), &conn->plan.scope,
                            conn->link ? flow_messages(&conn->link->flow) : 0);
}

OUT_OF_LINE void slot_show_firings(struct conn *conn)
{
    if (!is_held(conn))
        return;
    if (scope_is_greeted(&conn->plan.scope))
        scope_show_name(&conn->plan.scope, name_of(conn));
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
    return conn->used || (slot_is_real(conn) && (slots_bytes(slot, DOWN) || slots_bytes(slot, UP)));
}
