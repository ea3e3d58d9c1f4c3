#include "control/relay/finish.h"

#include "control/relay/http2/gateway.h"
#include "control/relay/review.h"
#include "core/stream/closing.h"

/* A reset that is only passed on would have dropped the sender's own unsent bytes at once. */
#define PASSING_PATIENCE_NS NS_PER_S
#define STALL_POLL_NS (100 * NS_PER_MS)

static uint64_t program_ended_ns;
static bool spares_open;

bool finish_is_draining(struct bridge *bridge)
{
    return program_ended_ns && (!spares_open || review_finds_closed(bridge));
}

static bool gateway_waits(const struct bridge *bridge, enum direction direction)
{
    return bridge->gateway && !flow_is_cut_off(bridge->flow, direction) &&
           gateway_is_waiting(bridge->gateway, direction);
}

static enum cut whole_cut(const struct bridge *bridge)
{
    return bridge->flow ? flow_whole_cut(bridge->flow) : CUT_NONE;
}

static uint64_t held_bytes(const struct bridge *bridge, enum direction direction)
{
    return bridge->flow ? flow_held_bytes(bridge->flow, direction) : 0;
}

/* Whether the schedule has yet to release some of the stream. */
static bool is_waiting(const struct bridge *bridge, enum direction direction)
{
    const struct stream *stream = bridge->flow ? flow_stream(bridge->flow, direction) : NULL;
    return stream && (stream->queue.waiting || stream->state == STREAM_ENDING ||
                      gateway_waits(bridge, direction));
}

/* Whether the stream has ended, and its receiver's socket has all of it. */
static bool is_through(const struct bridge *bridge, enum direction direction)
{
    if (!bridge->flow)
        return bridge->ends[direction].is_read_out;
    const struct stream *stream = flow_stream(bridge->flow, direction);
    return !stream->queue.bytes &&
           ((stream->state == STREAM_ENDED && !gateway_waits(bridge, direction)) ||
            bridge->ends[!direction].fin_sent);
}

static bool has_arrived(struct bridge *bridge, enum direction direction)
{
    return is_through(bridge, direction) &&
           end_is_flushed(&bridge->ends[!direction],
                          (bridge->facade && direction != bridge->out) ||
                              endpoints_are_on_one_machine(&bridge->plan.scope.ends));
}

/* A reset drops what the kernel has not sent, so it waits while the receiver takes bytes. */
static uint64_t advance_reset(struct bridge *bridge, enum direction direction, bool is_cut)
{
    struct end *to = &bridge->ends[!direction];
    uint64_t now_ns = bridge_now_ns(bridge);
    bool is_fault = is_cut && direction == bridge->out;
    uint64_t due_ns = is_cut ? greatest(to->sent_ns, to->moved_ns) + RESET_GAP_NS : 0;
    if (!has_arrived(bridge, direction)) {
        uint64_t stalled_ns = now_ns - end_stalled_since_ns(to, now_ns);
        if (stalled_ns < (is_fault ? RESET_PATIENCE_NS : PASSING_PATIENCE_NS))
            return now_ns + greatest(RESET_POLL_NS, stalled_ns / 16);
        if (is_fault)
            scope_report(&bridge->plan.scope, EVENT_NOTICE, NULL, NOTICE_RESET_OVERTOOK);
    } else if (now_ns < due_ns) {
        return due_ns;
    }
    end_reset(to);
    return NEVER;
}

/* Under `cut=close` the program's later writes are to fail, as they do to a peer that has closed.
 */
static uint64_t close_near_end(struct bridge *bridge)
{
    struct end *near = bridge_near(bridge);
    uint64_t now_ns = bridge_now_ns(bridge);
    if (!has_arrived(bridge, !bridge->out))
        return now_ns + STALL_POLL_NS;
    end_close(near);
    bridge->review.closed_ns = bridge->review.closed_ns ?: now_ns;
    return NEVER;
}

/* A close inside TLS is announced as its sender announced it, and always if the relay makes it. */
static bool notifies(struct bridge *bridge, enum direction direction, bool is_cut_off)
{
    const struct cipher *from = bridge->ends[direction].cipher;
    FOR_LIVE_FIRINGS (firing, from ? bridge->plan.unit : NULL)
        if (firing->step->tls == TLS_NO_CLOSE_NOTIFY &&
            (firing->step->directions & BIT(direction))) {
            firing_applied(bridge->plan.unit, firing);
            return false;
        }
    return is_cut_off || (from && from->is_closed) ||
           (bridge->gateway && gateway_is_over(bridge->gateway));
}

static uint64_t end_stream(struct bridge *bridge, enum direction direction)
{
    const struct end *from = &bridge->ends[direction];
    struct end *to = &bridge->ends[!direction];
    if (end_is_gone(to))
        return NEVER;
    if (whole_cut(bridge) == CUT_RESET)
        return advance_reset(bridge, direction, true);
    bool is_cut_off = bridge->flow && flow_is_cut_off(bridge->flow, direction);
    if (!to->is_dialling && !to->fin_sent && (is_cut_off || end_had_fin(from)) &&
        is_through(bridge, direction))
        end_send_fin(to, notifies(bridge, direction, is_cut_off));
    if (whole_cut(bridge) == CUT_CLOSE && direction == bridge->out)
        return NEVER;
    if (from->error && !is_waiting(bridge, direction))
        return advance_reset(bridge, direction, false);
    return whole_cut(bridge) == CUT_CLOSE && to->fin_sent ? close_near_end(bridge) : NEVER;
}

static void give_up(struct bridge *bridge)
{
    struct scope *scope = &bridge->plan.scope;
    uint64_t lost_bytes = held_bytes(bridge, bridge->out);
    atomic_fetch_add(&scope->identity->slot->lost_bytes, lost_bytes);
    scope_report(scope, EVENT_NOTICE, NULL,
                 lost_bytes ? REASON_NOT_READ
                            : "the program has ended, and a process outside it has the socket: the "
                              "connection is reset");
    end_reset(bridge_far(bridge));
    end_reset(bridge_near(bridge));
}

/* The kernel would go on sending for a program that has ended, so the relay does too, for as long
 * as the peer takes bytes. */
static uint64_t drain(struct bridge *bridge, bool has_deadline)
{
    struct end *near = bridge_near(bridge);
    struct end *far = bridge_far(bridge);
    uint64_t now_ns = bridge_now_ns(bridge);
    uint64_t drain_ns = bridge->plan.scope.snapshot->set->drain_ns;
    if (!bridge->facade && !near->is_read_out) { /* the proxy's server has not ended */
        near->is_read_out = true;
        if (bridge->flow)
            flow_offer_end(bridge->flow, bridge->out);
        return now_ns;
    }
    bool waits = is_waiting(bridge, bridge->out);
    if (waits && !has_deadline && (bridge->out == UP || far->has_hung_up)) {
        if (held_bytes(bridge, bridge->out))
            scope_report(&bridge->plan.scope, EVENT_NOTICE, NULL, NOTICE_HANG_ENDED);
        flow_let_go(bridge->flow, NULL);
        return now_ns;
    }
    if (waits && now_ns >= program_ended_ns + drain_ns) {
        bridge_obstruct(bridge, REASON_DRAIN_OVER);
        return now_ns;
    }
    if (!waits && !far->fin_sent &&
        now_ns >= end_stalled_since_ns(far, now_ns) + drain_ns + DRAIN_GRACE_NS)
        give_up(bridge);
    return least(now_ns + STALL_POLL_NS, waits ? program_ended_ns + drain_ns : NEVER);
}

/* When to close a bridge whose program has closed its socket, or NEVER for now. */
static uint64_t closing_ns(struct bridge *bridge)
{
    const struct end *far = bridge_far(bridge);
    uint64_t since_ns = greatest(bridge->review.closed_ns, far->sent_ns);
    if (!far->fin_sent)
        return far->has_hung_up && bridge->flow && flow_is_hung(bridge->flow, bridge->out)
                   ? since_ns + ORPHAN_NS
                   : NEVER;
    if (!bridge->facade && !end_is_gone(bridge_near(bridge)))
        return NEVER; /* the proxy's server may still be reading */
    /* Input that a cut discards would be answered with a reset. */
    bool discards = bridge->flow && flow_sender(bridge->flow, !bridge->out) == SENDER_IGNORED;
    return discards ? since_ns + FAREWELL_NS : since_ns;
}

bool finish_advance(struct bridge *bridge, uint64_t *next_ns)
{
    const struct end *near = bridge_near(bridge);
    const struct end *far = bridge_far(bridge);
    uint64_t doubt_ns = review_fin(bridge);
    if (doubt_ns != NEVER) {
        *next_ns = least(*next_ns, doubt_ns);
        return false;
    }
    bool is_draining = finish_is_draining(bridge);
    if (is_draining)
        *next_ns =
            least(*next_ns, drain(bridge, *next_ns != NEVER || gateway_waits(bridge, bridge->out)));
    for (int direction = UP; direction >= DOWN; direction--)
        *next_ns = least(*next_ns, end_stream(bridge, direction));
    if (end_is_gone(near) && end_is_gone(far))
        return true;
    /* A reset that has yet to be sent is all that is left to wait for. */
    bool owes_reset = whole_cut(bridge) == CUT_RESET || far->error ||
                      (near->error && !whole_cut(bridge) && !is_waiting(bridge, bridge->out));
    if (owes_reset)
        return false;
    if (far->fin_sent && (is_draining || (near->fin_sent && near->is_read_out && far->is_read_out)))
        return true;

    *next_ns = least(*next_ns, review_advance(bridge));
    uint64_t due_ns = bridge->review.closed_ns ? closing_ns(bridge) : NEVER;
    *next_ns = least(*next_ns, due_ns);
    if (bridge_now_ns(bridge) < due_ns)
        return false;
    if (!far->fin_sent)
        scope_report(&bridge->plan.scope, EVENT_NOTICE, NULL, NOTICE_ORPHANED);
    return true;
}

bool finish_is_over(struct bridge *bridge)
{
    return bridge_far(bridge)->fin_sent && !whole_cut(bridge) && review_finds_closed(bridge) &&
           closing_ns(bridge) <= bridge_now_ns(bridge);
}

void finish_all(void)
{
    program_ended_ns = program_ended_ns ?: loop_now_ns();
    bridges_ring();
}

void finish_closed(void)
{
    spares_open = true;
    finish_all();
}

bool finish_has_begun(void)
{
    return program_ended_ns != 0;
}
