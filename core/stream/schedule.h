/* The schedule of one stream: when each waiting byte, the FIN and a cut are due.
 *
 * Nothing is decided when bytes are queued. The firings that are live are asked about the first
 * waiting byte each time, so a rule that goes lets its bytes go, and order is always kept. */
#ifndef SNAG_CORE_STREAM_SCHEDULE_H
#define SNAG_CORE_STREAM_SCHEDULE_H

#include "core/rules/plan.h"
#include "core/stream/queue.h"

#define SHORT_QUEUE_BYTES (64ULL << 10)

enum stream_state {
    STREAM_OPEN,
    STREAM_ENDING, /* the FIN waits behind the bytes */
    STREAM_ENDED,  /* the FIN is due, once the ready bytes are through */
};

struct stream {
    struct queue queue;
    enum stream_state state;
    struct stamp end; /* of the FIN, while it waits */
};

struct schedule_result {
    uint64_t next_ns;  /* when to ask again, or NEVER */
    enum cut cut;      /* a reset, close, half-close or dead link that follows the ready bytes */
    struct unit *unit; /* of a dead link, with a reference for the caller */
};

/* Releases all that is due at plan->scope.now_ns. */
struct schedule_result schedule_advance(struct stream *stream, struct plan *plan,
                                        enum direction direction);

/* Whether the firing has a say in the stream's schedule. */
bool schedule_heeds(const struct firing *firing, enum direction direction);

/* Records bytes that another process has moved, the last of them perhaps just now. */
void schedule_pass_elsewhere(struct firing *firing, enum direction direction, uint64_t size,
                             uint64_t now_ns);

/* What the live firings ask of a stream's queue. All zero if none has a say in it. */
struct stream_shape {
    bool is_shaped;
    uint64_t limit_bytes;
    uint64_t piece_bytes; /* the most that goes at once */
};

struct stream_shape schedule_shape(const struct scope *scope, enum direction direction);

#endif
