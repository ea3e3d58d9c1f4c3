#include "control/relay/bridge.h"

#include "control/relay/tie.h"
#include "control/util/memory.h"
#include "core/shared/slots.h"
#include "core/stream/opening.h"

#include <stdlib.h>

static struct bridge *bridges;
static struct connection_slot unlisted;

static struct connection_slot *slot_at(uint32_t index)
{
    return BOARD_SLOT(tie.board, index);
}

static void take_slot(struct bridge *bridge)
{
    static struct slot_search search = {.slot_at = slot_at};
    struct scope *scope = &bridge->plan.scope;
    uint16_t member = bridge->owner->member;
    bridge->slot = &unlisted;
    if (member && slots_take(tie.board, &search, member, scope->now_ns, &bridge->slot_index)) {
        bridge->slot = slot_at(bridge->slot_index);
        slots_fill(tie.board, bridge->slot_index, bridge->slot, scope, 0);
    } else if (member) {
        atomic_fetch_add(&scope->identity->slot->untracked, 1);
        owner_notice(bridge->owner,
                     "more than 131072 connections: this one is not listed or counted");
    }
}

struct flow *bridge_flow(struct bridge *bridge)
{
    if (!bridge->flow) {
        bridge->flow = must(malloc(sizeof *bridge->flow));
        flow_open(bridge->flow, &bridge->plan, bridge->has_traffic);
        if (bridge_near(bridge)->is_read_out && !bridge_far(bridge)->fin_sent)
            flow_offer_end(bridge->flow, bridge->out);
    }
    return bridge->flow;
}

static void close_flow(struct bridge *bridge)
{
    if (bridge->flow)
        flow_close(bridge->flow);
    free(bridge->flow);
    bridge->flow = NULL;
}

static void follow_cut(struct bridge *bridge)
{
    struct scope *scope = &bridge->plan.scope;
    if (!(board_cuts(bridge->slot) & CUTS_REQUESTED) ||
        (board_add_cuts(bridge->slot, scope->id, CUTS_RESET) & CUTS_RESET))
        return;
    scope_report(scope, EVENT_CUT, NULL, NULL);
    flow_cut(bridge_flow(bridge), CUT_RESET, DOWN);
}

static void update_plan(struct bridge *bridge, enum plan_moment moment)
{
    plan_update(&bridge->plan, tie_snapshot(bridge_now_ns(bridge)), moment);
    if (moment == PLAN_DIALLING)
        return;
    if (bridge->flow)
        flow_follow_plan(bridge->flow);
    else if (plan_is_busy(&bridge->plan))
        bridge_flow(bridge);
    follow_cut(bridge);
}

static void count_opening(struct bridge *bridge)
{
    bridge->is_open = true;
    update_plan(bridge, PLAN_OPENING);
    slots_count_opening(bridge->slot, &bridge->plan.scope);
}

struct bridge *bridge_new(struct owner *owner, enum side side, const struct socket_address *local,
                          const struct socket_address *peer)
{
    struct bridge *bridge = allocate(1, sizeof *bridge);
    struct scope *scope = &bridge->plan.scope;
    *scope = (struct scope){.identity = &owner->identity,
                            .now_ns = loop_now_ns(),
                            .ends = {.side = side, .engine = ENGINE_RELAY}};
    endpoints_set_local(&scope->ends, local);
    endpoints_set_peer(&scope->ends, peer);
    bridge->plan.seen_ns = scope->now_ns;
    bridge->ends[DOWN] = bridge->ends[UP] = (struct end){.watch.fd = -1, .bridge = bridge};
    bridge->out = side == SIDE_SERVER ? DOWN : UP;
    bridge->owner = owner_hold(owner);
    bridge->next = bridges;
    if (bridges)
        bridges->previous = bridge;
    bridges = bridge;
    take_slot(bridge);
    if (side == SIDE_CLIENT) {
        update_plan(bridge, PLAN_DIALLING);
    } else {
        count_opening(bridge);
        opening_emulate(&bridge->plan);
    }
    return bridge;
}

void bridge_establish(struct bridge *bridge, const struct socket_address *local)
{
    bridge->plan.seen_ns = bridge->plan.scope.now_ns = loop_now_ns();
    endpoints_set_local(&bridge->plan.scope.ends, local);
    opening_finish(&bridge->plan);
    count_opening(bridge);
}

bool bridge_is_stale(struct bridge *bridge)
{
    struct scope *scope = &bridge->plan.scope;
    scope->now_ns = loop_now_ns();
    return tie_snapshot(scope->now_ns) != scope->snapshot ||
           scope->now_ns >= bridge->plan.next_edge_ns;
}

void bridge_refresh(struct bridge *bridge)
{
    if (bridge_is_stale(bridge))
        update_plan(bridge, bridge->is_open ? PLAN_OPEN : PLAN_DIALLING);
}

void bridge_tidy(struct bridge *bridge)
{
    if (bridge->flow && flow_is_spent(bridge->flow))
        close_flow(bridge);
    if (bridge->shown_changes != bridge->plan.scope.unit_changes)
        scope_show_firings(&bridge->plan.scope, bridge->slot);
    bridge->shown_changes = bridge->plan.scope.unit_changes;
}

void bridge_count(struct bridge *bridge, enum direction direction, size_t size)
{
    _Atomic uint64_t *bytes = &bridge->slot->bytes[direction];
    atomic_store_explicit(bytes, atomic_load_explicit(bytes, memory_order_relaxed) + size,
                          memory_order_relaxed);
}

void bridge_obstruct(struct bridge *bridge, const char *reason)
{
    if (bridge->plan.obstacle)
        return;
    plan_obstruct(&bridge->plan, reason);
    if (bridge->flow) {
        flow_let_go(bridge->flow, reason);
        flow_follow_plan(bridge->flow);
    }
}

void bridge_close(struct bridge *bridge)
{
    if (bridge->slot != &unlisted) {
        if (bridge->is_open)
            slots_count_closing(bridge->slot, &bridge->plan.scope,
                                bridge->flow ? flow_messages(bridge->flow) : 0);
        slots_free(tie.board, bridge->slot_index, bridge->slot);
    }
    end_close(bridge_far(bridge));
    end_close(bridge_near(bridge));
    loop_set(&bridge->alarm, NEVER);
    close_flow(bridge);
    plan_clear(&bridge->plan);
    if (bridge->facade)
        facade_retire(bridge->facade);
    owner_release(bridge->owner);
    if (bridge->next)
        bridge->next->previous = bridge->previous;
    *(bridge->previous ? &bridge->previous->next : &bridges) = bridge->next;
    free(bridge);
}

bool bridges_exist(void)
{
    return bridges != NULL;
}

void bridges_ring(void)
{
    for (struct bridge *bridge = bridges, *next; bridge; bridge = next) {
        next = bridge->next;
        bridge->alarm.ring(&bridge->alarm);
    }
}

void bridges_join_board(void)
{
    for (struct bridge *bridge = bridges; bridge; bridge = bridge->next) {
        scope_forget_firings(&bridge->plan.scope);
        bridge->plan.scope.id = 0;
        take_slot(bridge);
    }
}
