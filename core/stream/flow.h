/* Both streams of a connection that rules act on.
 *
 * A sender's bytes are offered, pass the `contains` search and the HTTP layer, and wait in the
 * stream's queue until flow_advance makes them ready for the receiver. The flow does not know which
 * end its owner is. The owner serialises the calls, and sets the scope's now_ns before each. */
#ifndef SNAG_CORE_STREAM_FLOW_H
#define SNAG_CORE_STREAM_FLOW_H

#include "core/protocols/contains.h"
#include "core/stream/schedule.h"

/* How long the start of a request line is held before it is taken for some other protocol. */
#define UNSURE_NS NS_PER_S

enum sender_state {
    SENDER_OPEN,
    SENDER_DONE,    /* it has offered its FIN */
    SENDER_IGNORED, /* the stream was ended for it, and what it offers is discarded */
};

struct flow {
    struct plan *plan;
    struct http *http;
    struct finder finder;
    struct stream streams[DIRECTIONS];
    enum sender_state senders[DIRECTIONS];
    bool is_cut_off[DIRECTIONS]; /* a fault has ended the stream */
    enum cut cut;                /* CUT_RESET or CUT_CLOSE, once the whole connection is cut */

    bool paused[DIRECTIONS]; /* by the owner: the stream waits for another process */

    bool midstream; /* bytes have passed */
    bool not_http;  /* the HTTP layer gave up, and is not to be tried again */
    bool out_of_memory;
    bool client_spoke_last;
    uint32_t messages;
    uint32_t http_opened; /* how often: tells one layer from the next */
    uint64_t last_offer_ns;

    /* Derived from the firings, when the scope's unit_changes moves. */
    uint32_t seen_unit_changes;
    bool shaped[DIRECTIONS];
    uint64_t limit_bytes[DIRECTIONS];
    uint64_t piece_bytes[DIRECTIONS]; /* the largest that a drip lets go at once */
};

void flow_open(struct flow *flow, struct plan *plan, bool midstream);
void flow_close(struct flow *flow);

/* Call after plan_update or plan_obstruct. */
void flow_follow_plan(struct flow *flow);

/* How many of the sender's next bytes may go to the receiver directly, or NEVER for all of them.
 * The owner moves those itself, and reports them with flow_skip, even if a rule has come meanwhile.
 */
uint64_t flow_opaque(struct flow *flow, enum direction direction);
void flow_skip(struct flow *flow, enum direction direction, uint64_t size);

void flow_size_up(struct flow *flow);

/* Whether a byte effect is in force on the stream. */
static inline bool flow_is_shaped(struct flow *flow, enum direction direction)
{
    if (__builtin_expect(flow->seen_unit_changes != flow->plan->scope.unit_changes, 0))
        flow_size_up(flow);
    return flow->shaped[direction];
}

/* How many more bytes the queue should be offered. A sender that was held back should resume only
 * when flow_is_roomy, so that it is not woken for every byte. */
uint64_t flow_room(struct flow *flow, enum direction direction);
bool flow_is_roomy(struct flow *flow, enum direction direction);

/* Takes all of the bytes, room or not. */
void flow_offer(struct flow *flow, enum direction direction, const void *data, size_t size);
void flow_offer_end(struct flow *flow, enum direction direction);

/* What has been offered and is not in the queue yet: the start of a head, as it came, and whether
 * there may be anything else. */
static inline struct text flow_held_head(const struct flow *flow, enum direction direction)
{
    return flow->http ? http_held_head(flow->http, direction) : (struct text){NULL, 0};
}

static inline bool flow_is_at_work(const struct flow *flow, enum direction direction)
{
    return flow->http && http_is_at_work(flow->http, direction);
}

/* All that has been offered and that the receiver has yet to get, as far as that is known. */
static inline uint64_t flow_held_bytes(const struct flow *flow, enum direction direction)
{
    return flow->streams[direction].queue.bytes + flow_held_head(flow, direction).size +
           (flow->http ? http_held_for_edits(flow->http, direction) : 0);
}

/* Whether the stream's next byte waits for ever, unless a rule goes. */
bool flow_is_hung(const struct flow *flow, enum direction direction);

/* Another process has moved that many of the stream's bytes, which the connection's sizes and rates
 * are to count. */
void flow_pass_elsewhere(struct flow *flow, enum direction direction, uint64_t size);

/* The same for bytes that should have been offered, whose faults are reported as skipped. */
void flow_pass_unfaulted(struct flow *flow, enum direction direction, uint64_t size,
                         const char *reason);

/* Gives up on the messages in hand, whose faults are reported as skipped, and starts again at the
 * next request. Whatever is held outside the queues is dropped, unless it `flushes`. */
void flow_lose_track(struct flow *flow, bool flushes, const char *reason);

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

#endif
