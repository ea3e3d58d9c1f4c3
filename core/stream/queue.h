/* The bytes of one stream that are on their way: a list of timestamped segments.
 *
 * Bytes are appended at the back and wait. The schedule releases them in order, which makes them
 * ready, and the receiver consumes ready bytes from the front. */
#ifndef SNAG_CORE_STREAM_QUEUE_H
#define SNAG_CORE_STREAM_QUEUE_H

#include "core/protocols/protocol.h"

#include <sys/uio.h>

/* What the schedule needs to know of a run of bytes. */
struct stamp {
    uint64_t offered_ns;
    struct unit *units[PROTOCOLS]; /* any may be NULL; held until the segment is released */
    enum part part;
};

void stamp_hold(const struct stamp *stamp);

/* Gives up its units, and forgets them. */
void stamp_release(struct stamp *stamp);

struct segment {
    struct segment *next;
    struct stamp stamp;
    uint32_t capacity;
    uint32_t size;
    uint32_t released;
    uint32_t consumed;
    unsigned char data[];
};

struct queue {
    struct segment *front;
    struct segment *waiting; /* the first with bytes that are not released */
    struct segment *back;
    uint64_t bytes; /* ready and waiting */
    uint64_t ready_bytes;
    uint64_t segments;
};

/* False for want of memory, when only some of the bytes are in. */
bool queue_append(struct queue *queue, const struct runtime *runtime, struct stamp stamp,
                  const void *data, size_t size);

/* Makes that many bytes of queue->waiting ready. */
void queue_release(struct queue *queue, uint32_t size);

/* Makes bytes ready until `size` of them are, which the queue must have. */
void queue_release_up_to(struct queue *queue, uint64_t size);

#define GATHER_PARTS 64

/* Points up to `count` parts at the ready bytes, and returns how many it used. */
int queue_gather(const struct queue *queue, struct iovec *parts, int count);

void queue_consume(struct queue *queue, const struct runtime *runtime, uint64_t size);

/* Drops all but the first `size` bytes. */
void queue_truncate(struct queue *queue, const struct runtime *runtime, uint64_t size);

/* What counts against limits: the bytes, and the cost of keeping small writes apart. */
static inline uint64_t queue_weight(const struct queue *queue)
{
    return queue->bytes + queue->segments * sizeof(struct segment);
}

#endif
