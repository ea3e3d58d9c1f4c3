#include "control/relay/bridge.h"

#include "control/relay/http2/gateway.h"
#include "control/relay/sockets.h"
#include "control/relay/tie.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "core/shared/nodes.h"
#include "core/shared/slots.h"
#include "core/stream/opening.h"

#include <errno.h>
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

static void stay_idle(struct alarm *alarm)
{
    (void)alarm;
}

static struct bridge *add_bridge(struct owner *owner, enum side side)
{
    struct bridge *bridge = allocate(1, sizeof *bridge);
    struct scope *scope = &bridge->plan.scope;
    *scope = (struct scope){.identity = &owner->identity,
                            .now_ns = loop_now_ns(),
                            .ends = {.side = side, .engine = ENGINE_RELAY}};
    bridge->opened_ns = bridge->plan.seen_ns = scope->now_ns;
    bridge->alarm.ring = stay_idle;
    bridge->doorway = (struct doorway){GREETING_TURNS, .preamble = HEAP_BUFFER};
    bridge->ends[DOWN] = bridge->ends[UP] = (struct end){.watch.fd = -1, .bridge = bridge};
    bridge->out = side == SIDE_SERVER ? DOWN : UP;
    bridge->owner = owner_hold(owner);
    bridge->next = bridges;
    if (bridges)
        bridges->previous = bridge;
    return bridges = bridge;
}

struct bridge *bridge_new(struct owner *owner, enum side side, const struct socket_address *local,
                          const struct socket_address *peer)
{
    struct bridge *bridge = add_bridge(owner, side);
    endpoints_set_local(&bridge->plan.scope.ends, local);
    endpoints_set_peer(&bridge->plan.scope.ends, peer);
    take_slot(bridge);
    if (side == SIDE_CLIENT) {
        update_plan(bridge, PLAN_DIALLING);
    } else {
        count_opening(bridge);
        opening_emulate(&bridge->plan);
    }
    return bridge;
}

struct bridge *bridge_borrow(struct owner *owner, const struct desk_request *request)
{
    struct connection_slot *slot = slot_at(request->slot_index % BOARD_CONNECTIONS);
    uint64_t holders = atomic_load(&slot->holders);
    do
        if (!owner->member || request->slot_index >= BOARD_CONNECTIONS ||
            !holders_are_present(holders) || atomic_load(&slot->id) != request->id)
            return NULL;
    while (!atomic_compare_exchange_weak(&slot->holders, &holders,
                                         roster_with(holders, owner->member)));
    struct bridge *bridge =
        add_bridge(owner, slot->ends.side == SIDE_SERVER ? SIDE_SERVER : SIDE_CLIENT);
    bridge->slot = slot;
    bridge->slot_index = request->slot_index;
    bridge->has_ledger = true;
    bridge->plan.scope.id = request->id;
    return bridge;
}

void bridge_give_back(struct bridge *bridge)
{
    if (bridge->has_ledger) {
        roster_remove(&bridge->slot->holders, bridge->owner->member, HOLDERS_LEFT);
        bridge->slot = &unlisted;
    }
    bridge_close(bridge);
}

void bridge_take_over(struct bridge *bridge)
{
    struct scope *scope = &bridge->plan.scope;
    endpoints_set_local(&scope->ends, &bridge->facade->local);
    endpoints_set_peer(&scope->ends, &bridge->facade->peer);
    scope->ends.is_stub = bridge->slot->ends.is_stub;
    bridge->slot->ends = scope->ends;
    bridge->is_open = true;
    scope->now_ns = loop_now_ns();
    bool is_served = scope->ends.side == SIDE_SERVER;
    update_plan(bridge, is_served ? PLAN_OPENING : PLAN_OPEN);
    if (is_served)
        opening_emulate(&bridge->plan);
}

struct draw_record *bridge_find_records(struct scope *scope, struct connection_slot **slot)
{
    struct bridge *bridge = (struct bridge *)scope; /* a stream's scope draws no connection rule */
    if (!bridge->has_ledger)
        return NULL;
    *slot = bridge->slot;
    return BOARD_RECORDS(tie.board, bridge->slot_index);
}

void bridge_restart(struct bridge *bridge)
{
    if (bridge->flow)
        flow_lose_track(bridge->flow, false, "what was inside the tunnel has been opened");
    close_flow(bridge);
    bridge->has_traffic = bridge->doorway.is_answered = false;
    bridge->doorway.turns_left = GREETING_TURNS;
    if (plan_is_busy(&bridge->plan))
        bridge_flow(bridge);
}

int bridge_dial(struct bridge *bridge, int fd, const struct socket_address *target)
{
    struct scope *scope = &bridge->plan.scope;
    bool is_shown =
        scope->identity->node && scope->ends.side == SIDE_CLIENT && bridge->slot != &unlisted;
    if (is_shown)
        nodes_note_dial(tie.board, bridge->slot_index, scope->identity->node, scope->ends.port,
                        loop_now_ns());
    int error = connect(fd, &target->any, target->size) == 0 || errno == EINPROGRESS ? 0 : errno;
    if (is_shown) {
        struct socket_address own = socket_own_address(fd);
        endpoints_set_local(&scope->ends, &own);
        slots_show_ends(tie.board, bridge->slot_index, scope);
    }
    return error;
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
    if (bridge->flow && !bridge->gateway && flow_is_spent(bridge->flow))
        close_flow(bridge);
    if (bridge->shown_changes == bridge->plan.scope.unit_changes)
        return;
    if (bridge->slot != &unlisted)
        scope_show_name(&bridge->plan.scope, BOARD_NAME(tie.board, bridge->slot_index));
    scope_show_firings(&bridge->plan.scope, bridge->slot);
    if (bridge->gateway)
        gateway_show_firings(bridge->gateway, bridge->slot);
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
    gateway_close(bridge->gateway);
    buffer_clear(&bridge->doorway.preamble);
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

bool bridges_any(bool (*test)(struct bridge *bridge))
{
    struct bridge *bridge = bridges;
    while (bridge && !test(bridge))
        bridge = bridge->next;
    return bridge;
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
        bridge->has_ledger = false;
        take_slot(bridge);
    }
}
