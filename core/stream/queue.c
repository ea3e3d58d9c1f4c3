#include "core/stream/queue.h"

#include <string.h>

#define SEGMENT_MIN_BYTES 128
#define SEGMENT_MAX_BYTES 65536

void stamp_hold(const struct stamp *stamp)
{
    for (int i = 0; i < PROTOCOLS; i++)
        unit_hold(stamp->units[i]);
}

void stamp_release(struct stamp *stamp)
{
    for (int i = 0; i < PROTOCOLS; i++) {
        unit_release(stamp->units[i]);
        stamp->units[i] = NULL;
    }
}

static void free_segment(struct queue *queue, const struct runtime *runtime,
                         struct segment *segment)
{
    stamp_release(&segment->stamp);
    queue->segments--;
    runtime->give(segment, sizeof *segment + segment->capacity);
}

static bool can_extend(const struct queue *queue, const struct stamp *stamp)
{
    const struct segment *back = queue->back;
    return queue->waiting && back->size < back->capacity &&
           back->stamp.offered_ns == stamp->offered_ns && back->stamp.part == stamp->part &&
           memcmp(back->stamp.units, stamp->units, sizeof stamp->units) == 0;
}

static bool add_segment(struct queue *queue, const struct runtime *runtime, struct stamp stamp,
                        size_t size)
{
    size_t total = SEGMENT_MIN_BYTES;
    while (total < SEGMENT_MAX_BYTES && total < sizeof(struct segment) + size)
        total *= 2;
    struct segment *segment = runtime->take(total);
    if (!segment)
        return false;

    *segment = (struct segment){.stamp = stamp, .capacity = (uint32_t)(total - sizeof *segment)};
    if (size > segment->capacity && stamp.part == PART_HEAD_END)
        segment->stamp.part = PART_HEAD;
    stamp_hold(&stamp);
    *(queue->back ? &queue->back->next : &queue->front) = segment;
    queue->back = segment;
    if (!queue->waiting)
        queue->waiting = segment;
    queue->segments++;
    return true;
}

bool queue_append(struct queue *queue, const struct runtime *runtime, struct stamp stamp,
                  const void *data, size_t size)
{
    while (size) {
        if (!can_extend(queue, &stamp) && !add_segment(queue, runtime, stamp, size))
            return false;
        struct segment *back = queue->back;
        uint32_t piece = (uint32_t)least(size, back->capacity - back->size);
        memcpy(back->data + back->size, data, piece);
        back->size += piece;
        queue->bytes += piece;
        data = (const char *)data + piece;
        size -= piece;
    }
    return true;
}

void queue_release(struct queue *queue, uint32_t size)
{
    struct segment *segment = queue->waiting;
    segment->released += size;
    queue->ready_bytes += size;
    if (segment->released == segment->size) {
        stamp_release(&segment->stamp);
        queue->waiting = segment->next;
    }
}

void queue_release_up_to(struct queue *queue, uint64_t size)
{
    while (queue->ready_bytes < size)
        queue_release(queue, (uint32_t)least(size - queue->ready_bytes,
                                             queue->waiting->size - queue->waiting->released));
}

int queue_gather(const struct queue *queue, struct iovec *parts, int count)
{
    int used = 0;
    for (struct segment *segment = queue->front;
         segment && used < count && segment->consumed < segment->released; segment = segment->next)
        parts[used++] = (struct iovec){segment->data + segment->consumed,
                                       segment->released - segment->consumed};
    return used;
}

void queue_consume(struct queue *queue, const struct runtime *runtime, uint64_t size)
{
    queue->bytes -= size;
    queue->ready_bytes -= size;
    while (size) {
        struct segment *segment = queue->front;
        uint32_t piece = (uint32_t)least(size, segment->released - segment->consumed);
        segment->consumed += piece;
        size -= piece;
        if (segment->consumed < segment->size)
            break;
        queue->front = segment->next;
        free_segment(queue, runtime, segment);
    }
    if (!queue->front)
        queue->back = NULL;
}

void queue_truncate(struct queue *queue, const struct runtime *runtime, uint64_t size)
{
    queue->bytes = size = least(queue->bytes, size);
    queue->ready_bytes = least(queue->ready_bytes, size);
    queue->waiting = queue->back = NULL;

    struct segment **place = &queue->front;
    for (; size; place = &(*place)->next) {
        struct segment *segment = queue->back = *place;
        uint32_t kept = (uint32_t)least(size, segment->size - segment->consumed);
        size -= kept;
        segment->size = segment->consumed + kept;
        segment->released = (uint32_t)least(segment->released, segment->size);
        if (segment->released == segment->size)
            stamp_release(&segment->stamp);
        else if (!queue->waiting)
            queue->waiting = segment;
    }
    while (*place) {
        struct segment *segment = *place;
        *place = segment->next;
        free_segment(queue, runtime, segment);
    }
}
