#include "control/relay/carry.h"

#include "control/relay/dead_link.h"
#include "control/relay/doorway.h"
#include "control/relay/finish.h"
#include "control/relay/http2/gateway.h"
#include "control/relay/review.h"
#include "control/relay/tie.h"
#include "control/relay/tls/handshake.h"

#define READ_BYTES (256 << 10)
/* Each request in a read may be given a long answer, so one that layers see is shorter. */
#define FRAMED_READ_BYTES (16 << 10)
#define TURN_BYTES (1 << 20)
#define GATEWAY_TURNS 3

/* Whether the flow's bytes can be sent. A gateway always takes a client's. */
static bool has_receiver(const struct bridge *bridge, enum direction direction)
{
    const struct end *to = &bridge->ends[!direction];
    return (bridge->gateway && direction == UP) || (!end_is_gone(to) && !to->is_dialling);
}

static size_t room(struct bridge *bridge, enum direction direction)
{
    struct flow *flow = bridge->flow;
    if (flow && flow_sender(flow, direction) == SENDER_IGNORED)
        return READ_BYTES;
    if (!has_receiver(bridge, direction))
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
    size_t sent = 0;
    if (bridge->gateway && direction == UP)
        for (const struct iovec *part = parts; part < parts + count; sent += part++->iov_len)
            gateway_feed(bridge->gateway, UP, (struct text){part->iov_base, part->iov_len});
    else
        sent = end_write(&bridge->ends[!direction], parts, count, bridge_now_ns(bridge));
    bridge_count(bridge, direction, sent);
    return sent;
}

/* Bytes that no rule touches leave from the buffer that they were read into. */
static void pass_on(struct bridge *bridge, enum direction direction, const struct iovec *bytes)
{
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

static bool goes_to_gateway(const struct bridge *bridge, enum direction direction)
{
    return bridge->gateway && direction == DOWN;
}

/* A connection's first bytes are read in a piece that is large enough to tell what they are. */
static size_t readable_bytes(struct bridge *bridge, enum direction direction)
{
    const struct end *from = &bridge->ends[direction];
    if (!end_may_read(from) || from->is_dialling || bridge->handshake)
        return 0;
    size_t size = room(bridge, direction);
    if (size && bridge->doorway.turns_left)
        return greatest(size, OPENER_BYTES);
    return size && goes_to_gateway(bridge, direction) ? READ_BYTES : size;
}

static void take_bytes(struct bridge *bridge, enum direction direction, struct text bytes)
{
    if (bridge->doorway.turns_left)
        doorway_look(bridge, direction, bytes);
    if (goes_to_gateway(bridge, direction))
        gateway_feed(bridge->gateway, DOWN, bytes);
    else if (!bridge->handshake)
        pass_on(bridge, direction, &(struct iovec){(void *)bytes.data, bytes.size});
}

static void take_end(struct bridge *bridge, enum direction direction)
{
    if (direction == UP)
        handshake_review_close(bridge);
    if (bridge->flow && !goes_to_gateway(bridge, direction))
        flow_offer_end(bridge->flow, direction);
}

/* A cut that is due on the other stream may end this one too, before what has just been read. */
static void catch_up(struct bridge *bridge, enum direction direction)
{
    bridge_refresh(bridge);
    if (bridge->plan.unit && bridge->flow && flow_is_shaped(bridge->flow, !direction))
        flow_advance(bridge->flow);
}

/* False if it waits for the receiver, whatever room there is. */
static bool take_in(struct bridge *bridge, enum direction direction)
{
    static char buffer[READ_BYTES];
    struct end *from = &bridge->ends[direction];
    for (size_t total = 0, size; total < TURN_BYTES && (size = readable_bytes(bridge, direction));
         total += size) {
        if (end_is_at_urgent(from) && !pass_urgent(bridge, direction))
            return false;
        size = end_read(from, buffer, size);
        if (size || from->is_read_out)
            catch_up(bridge, direction);
        if (size)
            take_bytes(bridge, direction, (struct text){buffer, size});
        if (from->is_read_out)
            take_end(bridge, direction);
    }
    return true;
}

/* Returns whether it has moved any. */
static bool empty_gateway(struct bridge *bridge, enum direction direction)
{
    struct end *server = &bridge->ends[DOWN];
    size_t total = 0;
    for (size_t size = 1; size && total < TURN_BYTES; total += size) {
        struct text bytes = gateway_output(bridge->gateway, direction);
        struct iovec part = {(void *)bytes.data, bytes.size};
        if (!bytes.size)
            break;
        if (direction == UP)
            size = end_is_gone(server) || server->fin_sent || bridge->plan.scope.ends.is_stub
                       ? bytes.size
                   : server->is_dialling ? 0
                                         : end_write(server, &part, 1, bridge_now_ns(bridge));
        else if ((size = part.iov_len = least(bytes.size, room(bridge, DOWN))))
            pass_on(bridge, DOWN, &part);
        gateway_take(bridge->gateway, direction, size);
    }
    return total;
}

/* Returns whether it may have more to do at once. */
static bool work_gateway(struct bridge *bridge)
{
    struct gateway *gateway = bridge->gateway;
    struct end *server = &bridge->ends[DOWN];
    const struct stream *up = flow_stream(bridge->flow, UP);
    if (server->is_read_out)
        gateway_finish(gateway, DOWN);
    if ((up->state == STREAM_ENDED && !up->queue.bytes) || end_is_gone(&bridge->ends[UP]))
        gateway_finish(gateway, UP);
    /* Sending to one side may open the other's window. */
    bool goes_on = true;
    for (int turn = 0; goes_on && turn < GATEWAY_TURNS; turn++) {
        goes_on = empty_gateway(bridge, UP);
        goes_on |= empty_gateway(bridge, DOWN);
    }
    if (gateway_is_over(gateway) && !server->is_read_out && !gateway_is_waiting(gateway, UP)) {
        server->is_read_out = server->has_hung_up = true;
        gateway_finish(gateway, DOWN);
    }
    if (server->is_read_out && flow_sender(bridge->flow, DOWN) != SENDER_DONE &&
        !gateway_is_waiting(gateway, DOWN))
        flow_offer_end(bridge->flow, DOWN);
    return goes_on;
}

/* Returns whether it has sent any. */
static bool deliver(struct bridge *bridge, enum direction direction)
{
    const struct end *to = &bridge->ends[!direction];
    const struct queue *queue = &flow_stream(bridge->flow, direction)->queue;
    uint64_t ready_bytes = queue->ready_bytes;
    for (size_t sent = 1; sent && queue->ready_bytes && has_receiver(bridge, direction);) {
        struct iovec parts[GATHER_PARTS];
        sent = send_on(bridge, direction, parts, queue_gather(queue, parts, GATHER_PARTS));
        flow_consume(bridge->flow, direction, sent);
    }
    if (end_is_gone(to) && !has_receiver(bridge, direction))
        flow_discard(bridge->flow, direction);
    return queue->ready_bytes < ready_bytes;
}

static void close_bridge(struct bridge *bridge)
{
    handshake_drop(bridge);
    bridge_close(bridge);
}

/* Returns when a handshake is to be looked at again. */
static uint64_t take_in_both(struct bridge *bridge, bool goes_on[DIRECTIONS])
{
    uint64_t next_ns = NEVER;
    for (bool is_first = true; is_first || bridge->handshake; is_first = false) {
        if (bridge->handshake && (next_ns = handshake_advance(bridge), bridge->handshake))
            break;
        for (int direction = UP; direction >= DOWN; direction--)
            goes_on[direction] = take_in(bridge, direction);
    }
    return next_ns;
}

/* Returns when to do it again. */
static uint64_t advance_flow(struct bridge *bridge, bool goes_on[DIRECTIONS])
{
    struct flow *flow = bridge->flow;
    bool had_failed = bridge_far(bridge)->error;
    if (had_failed)
        flow_let_go(flow, NULL);
    bool is_busy = bridge->gateway && work_gateway(bridge);
    enum stream_state up_state = flow_stream(flow, UP)->state;
    uint64_t next_ns = flow_advance(flow);
    for (int direction = UP; direction >= DOWN; direction--) {
        bool has_sent = deliver(bridge, direction);
        goes_on[direction] |= has_sent;
        is_busy |= bridge->gateway && (has_sent || up_state != flow_stream(flow, UP)->state);
    }
    is_busy |= bridge->handshake && flow_whole_cut(flow);
    return is_busy || (!had_failed && bridge_far(bridge)->error) ? bridge_now_ns(bridge) : next_ns;
}

static void advance(struct bridge *bridge)
{
    /* A new rule must not be spent on a connection that the program has closed. */
    if (bridge_near(bridge)->has_hung_up && bridge_is_stale(bridge) && finish_is_over(bridge)) {
        close_bridge(bridge);
        return;
    }
    bridge_refresh(bridge);
    end_flush(&bridge->ends[UP]);
    end_flush(&bridge->ends[DOWN]);
    bool goes_on[DIRECTIONS] = {0};
    uint64_t next_ns = take_in_both(bridge, goes_on);
    review_note_fin(bridge);
    if (bridge->flow)
        next_ns = least(next_ns, advance_flow(bridge, goes_on));
    if (bridge->flow || bridge->dead_since_ns)
        next_ns = least(next_ns, dead_link_advance(bridge));
    /* The end of a server with which the relay has shaken hands is the client's to hear of later.
     */
    if (!bridge->handshake && finish_advance(bridge, &next_ns)) {
        close_bridge(bridge);
        return;
    }
    bridge_tidy(bridge);
    if ((goes_on[UP] && readable_bytes(bridge, UP)) ||
        (goes_on[DOWN] && readable_bytes(bridge, DOWN)))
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
