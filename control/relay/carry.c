#include "control/relay/carry.h"

#include "control/relay/finish.h"
#include "control/relay/review.h"
#include "control/relay/tie.h"

#define READ_BYTES (256 << 10)
/* Each request in a read may be given a long answer, so one that layers see is shorter. */
#define FRAMED_READ_BYTES (16 << 10)
#define TURN_BYTES (1 << 20)

static size_t room(struct bridge *bridge, enum direction direction)
{
    struct flow *flow = bridge->flow;
    const struct end *to = &bridge->ends[!direction];
    if (flow && flow_sender(flow, direction) == SENDER_IGNORED)
        return READ_BYTES;
    if (end_is_gone(to) || to->is_dialling)
        return 0;
    if (!flow)
        return READ_BYTES;

    const struct ruleset *set = bridge->plan.scope.snapshot->set;
    if (flow_stream(flow, direction)->queue.bytes &&
        (tie.bytes_in_use > set->queue_total_bytes || !flow_is_roomy(flow, direction)))
        return 0;
    if (direction == UP && bridge->plan.may_edit &&
        flow_stream(flow, DOWN)->queue.bytes > set->queue_limit_bytes)
        return 0;
    if (!flow_is_clear(flow, direction))
        return least(flow_room(flow, direction), READ_BYTES);
    return least(greatest(flow_opaque(flow, direction), FRAMED_READ_BYTES), READ_BYTES);
}

static size_t send_on(struct bridge *bridge, enum direction direction, const struct iovec *parts,
                      int count)
{
    size_t sent = end_write(&bridge->ends[!direction], parts, count, bridge_now_ns(bridge));
    bridge_count(bridge, direction, sent);
    return sent;
}

/* Bytes that no rule touches leave from the buffer that they were read into. */
static void pass_on(struct bridge *bridge, enum direction direction, const struct iovec *bytes)
{
    bridge_refresh(bridge);
    bridge->has_traffic = true;
    if (bridge->flow && !flow_inspect(bridge->flow, direction, bytes, bytes->iov_len))
        return;
    size_t sent = send_on(bridge, direction, bytes, 1);
    if (sent < bytes->iov_len)
        flow_keep(bridge_flow(bridge), direction, bytes, sent, bytes->iov_len);
}

/* False while bytes before it are still to go. */
static bool pass_urgent(struct bridge *bridge, enum direction direction)
{
    bridge_obstruct(bridge, "the connection carries urgent data");
    return !(bridge->flow && flow_stream(bridge->flow, direction)->queue.bytes) &&
           end_pass_urgent(&bridge->ends[direction], &bridge->ends[!direction]);
}

static bool can_read(struct bridge *bridge, enum direction direction)
{
    const struct end *from = &bridge->ends[direction];
    return from->may_read && !from->is_read_out && !from->is_dialling && room(bridge, direction);
}

/* False if it waits for the receiver, whatever room there is. */
static bool take_in(struct bridge *bridge, enum direction direction)
{
    static char buffer[READ_BYTES];
    struct end *from = &bridge->ends[direction];
    for (size_t total = 0; total < TURN_BYTES && can_read(bridge, direction);) {
        if (end_is_at_urgent(from) && !pass_urgent(bridge, direction))
            return false;
        size_t size = end_read(from, buffer, room(bridge, direction));
        total += size;
        if (size) {
            pass_on(bridge, direction, &(struct iovec){buffer, size});
        } else if (from->is_read_out) {
            bridge_refresh(bridge);
            if (bridge->flow)
                flow_offer_end(bridge->flow, direction);
        }
    }
    return true;
}

/* Returns whether it has sent any. */
static bool deliver(struct bridge *bridge, enum direction direction)
{
    const struct end *to = &bridge->ends[!direction];
    const struct queue *queue = &flow_stream(bridge->flow, direction)->queue;
    uint64_t ready_bytes = queue->ready_bytes;
    for (size_t sent = 1; sent && queue->ready_bytes && !end_is_gone(to) && !to->is_dialling;) {
        struct iovec parts[GATHER_PARTS];
        sent = send_on(bridge, direction, parts, queue_gather(queue, parts, GATHER_PARTS));
        flow_consume(bridge->flow, direction, sent);
    }
    if (end_is_gone(to))
        flow_discard(bridge->flow, direction);
    return queue->ready_bytes < ready_bytes;
}

static void advance(struct bridge *bridge)
{
    /* A new rule must not be spent on a connection that the program has closed. */
    if (bridge_near(bridge)->has_hung_up && bridge_is_stale(bridge) && finish_is_over(bridge)) {
        bridge_close(bridge);
        return;
    }
    bridge_refresh(bridge);
    bool goes_on[DIRECTIONS];
    for (int direction = UP; direction >= DOWN; direction--)
        goes_on[direction] = take_in(bridge, direction);
    review_note_fin(bridge);

    uint64_t next_ns = NEVER;
    if (bridge->flow) {
        bool had_failed = bridge_far(bridge)->error;
        if (had_failed)
            flow_let_go(bridge->flow, NULL);
        next_ns = flow_advance(bridge->flow);
        for (int direction = UP; direction >= DOWN; direction--)
            goes_on[direction] |= deliver(bridge, direction);
        if (!had_failed && bridge_far(bridge)->error)
            next_ns = bridge_now_ns(bridge);
    }
    if (finish_advance(bridge, &next_ns)) {
        bridge_close(bridge);
        return;
    }
    bridge_tidy(bridge);
    if ((goes_on[UP] && can_read(bridge, UP)) || (goes_on[DOWN] && can_read(bridge, DOWN)))
        next_ns = bridge_now_ns(bridge);
    loop_set(&bridge->alarm, least(next_ns, bridge->plan.next_edge_ns));
}

void carry_on_ready(struct watch *watch, uint32_t events)
{
    struct end *end = CONTAINER_OF(watch, struct end, watch);
    end_note(end, events);
    advance(end->bridge);
}

static void on_alarm(struct alarm *alarm)
{
    advance(CONTAINER_OF(alarm, struct bridge, alarm));
}

void carry_start(struct bridge *bridge)
{
    bridge->alarm.ring = on_alarm;
    for (int direction = DOWN; direction < DIRECTIONS; direction++)
        if (!bridge->ends[direction].is_dialling)
            bridge->ends[direction].watch.on_ready = carry_on_ready;
    advance(bridge);
}
