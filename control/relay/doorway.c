#include "control/relay/doorway.h"

#include "control/relay/http2/gateway.h"
#include "control/relay/tie.h"
#include "control/relay/tls/handshake.h"

#define PREAMBLE_MAX_BYTES 16384

static bool ends_head(struct text text)
{
    struct text blank = TEXT("\r\n\r\n");
    return text_equals(text_after(text, text.size - least(text.size, blank.size)), blank);
}

static void follow_preamble(struct bridge *bridge, enum direction direction, struct text bytes)
{
    struct doorway *doorway = &bridge->doorway;
    struct text known = buffer_text(&doorway->preamble);
    bool is_head = doorway_preamble(bridge) == OPENER_CONNECT;
    enum opener opener = opener_of(UP, bytes);
    if (direction == DOWN) {
        doorway->is_answered = known.size && (is_head ? ends_head(bytes) : bytes.size == 1);
        return;
    }
    doorway->is_answered = false;
    bool goes_on = is_head && !ends_head(known);
    if (!goes_on)
        buffer_clear(&doorway->preamble);
    if ((goes_on || opener == OPENER_CONNECT || opener == OPENER_POSTGRES) &&
        doorway->preamble.size + bytes.size <= PREAMBLE_MAX_BYTES)
        buffer_add(&doorway->preamble, bytes);
}

/* Whether these bytes begin all that matters of the connection, and nothing is held before them. */
static bool is_at_start(const struct bridge *bridge)
{
    const struct flow *flow = bridge->flow;
    return (!bridge->has_traffic || bridge->doorway.is_answered) && !bridge->plan.veiled &&
           !bridge->plan.hidden && !bridge->plan.obstacle &&
           !(flow && (flow_held_bytes(flow, UP) || flow_held_bytes(flow, DOWN) ||
                      flow_is_cut_off(flow, UP) || flow_is_cut_off(flow, DOWN)));
}

static void open_gateway(struct bridge *bridge)
{
    struct plan *plan = &bridge->plan;
    plan->hidden = UNITS_INSIDE;
    plan->reads = 0;
    plan_expect_no_hello(plan);
    scope_set_wire(&plan->scope, WIRE_HTTP2);
    bridge_restart(bridge);
    bridge_flow(bridge);
    bridge->gateway = gateway_open(plan, &bridge->alarm);
    bridge->doorway.turns_left = !bridge->doorway.has_spoken; /* the server may be first */
}

void doorway_look(struct bridge *bridge, enum direction direction, struct text bytes)
{
    struct scope *scope = &bridge->plan.scope;
    enum opener opener =
        scope->ends.wire == WIRE_HTTP1 ? OPENER_OTHER : opener_of(direction, bytes);
    bool opens = scope->snapshot->set->opens_tls;
    bool is_inside = scope->ends.is_decrypted;
    if (is_inside && direction == UP)
        handshake_review_bytes(bridge, bytes);
    bridge->doorway.turns_left -= direction == UP;

    if (opener == OPENER_HTTP2 && (opens || is_inside) && is_at_start(bridge)) {
        open_gateway(bridge);
    } else if (opener == OPENER_HELLO && opens && tie.tls && !is_inside && is_at_start(bridge)) {
        handshake_begin(bridge, bytes);
    } else if (opener == OPENER_HELLO || opener == OPENER_HTTP2) {
        if (opens && !tie.tls)
            plan_foresee_veil(&bridge->plan, REASON_EARLIER_PROCESS);
        bridge_flow(bridge); /* whose greeting notes what it is */
    } else if (opens && !is_inside) {
        follow_preamble(bridge, direction, bytes);
    }
}
