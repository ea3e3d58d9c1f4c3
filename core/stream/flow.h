/* Both streams of a connection that rules act on.
 *
 * A sender's bytes are offered, pass the protocols' layers, and wait in the stream's queue until
 * flow_advance makes them ready for the receiver. The flow does not know which end its owner is.
 * The owner serialises the calls, and sets the scope's now_ns before each. */
#ifndef SNAG_CORE_STREAM_FLOW_H
#define SNAG_CORE_STREAM_FLOW_H

#include "core/protocols/greeting.h"
#include "core/stream/schedule.h"
#include "core/stream/stack.h"

/* How long a layer may hold bytes of which it is unsure. */
#define UNSURE_NS NS_PER_S

enum sender_state {
    SENDER_OPEN,
    SENDER_DONE,    /* it has offered its FIN */
    SENDER_IGNORED, /* the stream was ended for it, and what it offers is discarded */
};

/* Its owner uses none of the members. It must not move while it is open. */
struct flow {
    struct plan *plan;
    struct greeting greeting;
    struct stack stack;
    struct inspection *inspection; /* during flow_inspect */
    struct stream streams[DIRECTIONS];
    enum sender_state senders[DIRECTIONS];
    bool is_cut_off[DIRECTIONS]; /* a fault has ended the stream */
    enum cut cut;                /* what has cut the whole connection, if anything */

    struct unit *killer;     /* whose `cut=blackhole` began last; held */
    bool paused[DIRECTIONS]; /* by the owner: the stream waits for another process */

    bool midstream; /* bytes have passed */
    bool out_of_memory;
    bool client_spoke_last;
    uint32_t messages; /* how often the client has begun to send */
    uint64_t last_offer_ns;

    /* Derived from the firings, when the scope's unit_changes moves. */
    uint32_t seen_unit_changes;
    struct stream_shape shapes[DIRECTIONS];
};

void flow_open(struct flow *flow, struct plan *plan, bool midstream);
void flow_close(struct flow *flow);

/* Call after plan_update or plan_obstruct. */
void flow_follow_plan(struct flow *flow);

/* How many of the sender's next bytes may go to the receiver directly, or NEVER for all of them.
 * The owner moves those itself, and reports them with flow_skip, even if a rule has come
 * meanwhile. */
uint64_t flow_opaque(struct flow *flow, enum direction direction);
void flow_skip(struct flow *flow, enum direction direction, uint64_t size);

void flow_size_up(struct flow *flow);

/* Whether a byte effect is in force on the stream. */
__attribute__((always_inline)) static inline bool flow_is_shaped(struct flow *flow,
                                                                 enum direction direction)
{
    if (__builtin_expect(flow->seen_unit_changes != flow->plan->scope.unit_changes, 0))
        flow_size_up(flow);
    return flow->shapes[direction].is_shaped;
}

/* Whether the stream is open, and its next bytes would wait for nothing. */
__attribute__((always_inline)) static inline bool flow_is_clear(struct flow *flow,
                                                                enum direction direction)
{
    const struct stream *stream = &flow->streams[direction];
    return !stream->queue.bytes && stream->state == STREAM_OPEN && !flow_is_shaped(flow, direction);
}

/* How many more bytes the queue should be offered. A sender that was held back should resume only
 * when flow_is_roomy, so that it is not woken for every byte. */
uint64_t flow_room(struct flow *flow, enum direction direction);
bool flow_is_roomy(struct flow *flow, enum direction direction);

/* Takes all of the bytes, room or not. */
void flow_offer(struct flow *flow, enum direction direction, const void *data, size_t size);
void flow_offer_end(struct flow *flow, enum direction direction);

/* Offers the first `size` bytes of `parts`, which stay where they are unless a rule changes or
 * times them. It returns true then, and the owner moves them itself, ahead of whatever is offered
 * later. If it cannot move them all, flow_keep queues those from `offset` on. */
bool flow_inspect(struct flow *flow, enum direction direction, const struct iovec *parts,
                  size_t size);
void flow_keep(struct flow *flow, enum direction direction, const struct iovec *parts,
               size_t offset, size_t size);

/* The receiver has got that many of the queue's first bytes, ready or not. */
void flow_consume(struct flow *flow, enum direction direction, uint64_t size);

/* Drops all that is queued, since the receiver will never get it. */
void flow_discard(struct flow *flow, enum direction direction);

/* What has been offered and is not in the queue yet. */
static inline struct held flow_held(const struct flow *flow, enum direction direction)
{
    return stack_holds(&flow->stack, direction);
}

/* All that has been offered and that the receiver has yet to get, as far as that is known. */
uint64_t flow_held_bytes(const struct flow *flow, enum direction direction);

/* Whether a layer must see every byte, to keep its place in the streams. */
static inline bool flow_is_framed(const struct flow *flow)
{
    return stack_frames(&flow->stack);
}

static inline const struct stream *flow_stream(const struct flow *flow, enum direction direction)
{
    return &flow->streams[direction];
}

static inline enum sender_state flow_sender(const struct flow *flow, enum direction direction)
{
    return flow->senders[direction];
}

static inline bool flow_is_cut_off(const struct flow *flow, enum direction direction)
{
    return flow->is_cut_off[direction];
}

static inline enum cut flow_whole_cut(const struct flow *flow)
{
    return flow->cut;
}

static inline uint64_t flow_piece_bytes(const struct flow *flow, enum direction direction)
{
    return flow->shapes[direction].piece_bytes;
}

static inline uint32_t flow_messages(const struct flow *flow)
{
    return flow->messages;
}

static inline bool flow_is_paused(const struct flow *flow, enum direction direction)
{
    return flow->paused[direction];
}

static inline void flow_pause(struct flow *flow, enum direction direction, bool pauses)
{
    flow->paused[direction] = pauses;
}

/* Whether `cut=blackhole` holds both streams. The owner then has its sockets drop what arrives. */
bool flow_is_dead(const struct flow *flow);

/* Whether the stream's next byte waits for ever, unless a rule goes. */
bool flow_is_hung(const struct flow *flow, enum direction direction);

/* Another process has moved that many of the stream's bytes, which the connection's sizes and rates
 * are to count. */
void flow_pass_elsewhere(struct flow *flow, enum direction direction, uint64_t size);

/* The same for bytes that should have been offered, whose faults are reported as skipped. */
void flow_pass_unfaulted(struct flow *flow, enum direction direction, uint64_t size,
                         const char *reason);

/* Gives up on the messages in hand, whose faults are reported as skipped, and starts again at the
 * next message. Whatever is held outside the queues is dropped, unless it `flushes`. */
void flow_lose_track(struct flow *flow, bool flushes, const char *reason);

/* Has the layers pass on what they hold of a message, whose sender may be waiting for a reply. */
static inline void flow_flush(struct flow *flow)
{
    stack_flush(&flow->stack);
}

/* Forgets all but the first `size` bytes of the queue, and the sender's FIN after them. */
void flow_take_back(struct flow *flow, enum direction direction, uint64_t size);

/* Makes all that waits in the stream ready, and reports the faults that this skips if there is a
 * `reason`. They go on for later bytes. */
void flow_hurry(struct flow *flow, enum direction direction, const char *reason);

/* Makes ready what is due, and carries out cuts. Returns when to call again, or NEVER. */
uint64_t flow_advance(struct flow *flow);

/* Drops what is not ready, and ends one stream (CUT_HALF_CLOSE) or both. */
void flow_cut(struct flow *flow, enum cut cut, enum direction direction);

/* Ends every fault, so that the next flow_advance makes all bytes ready. Reports each as skipped
 * if there is a `reason`. */
void flow_let_go(struct flow *flow, const char *reason);

/* Whether the flow holds nothing and changes nothing, so that its owner can do without it. */
bool flow_is_spent(struct flow *flow);

/* Whether it holds nothing, times nothing, and has work that goes on: flow_advance would do nothing
 * until more is offered, or the plan changes. */
bool flow_is_at_rest(struct flow *flow);

#endif
