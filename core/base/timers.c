#include "core/base/timers.h"

#include <string.h>

static size_t heap_bytes(uint32_t capacity)
{
    return capacity * sizeof(struct timer_entry);
}

static void put(struct timers *timers, struct timer_entry entry, uint32_t place)
{
    timers->heap[place] = entry;
    entry.timer->place = place;
}

/* Puts the timer where it belongs, starting from a place that is vacant. */
static void sift(struct timers *timers, struct timer_entry entry, uint32_t place)
{
    const struct timer_entry *heap = timers->heap;
    for (; place > 1 && heap[place / 2].due_ns > entry.due_ns; place /= 2)
        put(timers, heap[place / 2], place);
    for (uint32_t child; (child = 2 * place) <= timers->count; place = child) {
        child += child < timers->count && heap[child + 1].due_ns < heap[child].due_ns;
        if (heap[child].due_ns >= entry.due_ns)
            break;
        put(timers, heap[child], place);
    }
    put(timers, entry, place);
}

static bool grow(struct timers *timers)
{
    uint32_t capacity = timers->capacity ? 2 * timers->capacity : 64;
    struct timer_entry *heap = timers->runtime->take(heap_bytes(capacity));
    if (!heap)
        return false;
    if (timers->heap)
        memcpy(heap, timers->heap, heap_bytes(timers->capacity));
    timers->runtime->give(timers->heap, heap_bytes(timers->capacity));
    timers->heap = heap;
    timers->capacity = capacity;
    return true;
}

bool timers_set(struct timers *timers, struct timer *timer, uint64_t due_ns)
{
    uint32_t place = timer->place;
    if (due_ns == NEVER) {
        if (place && place <= --timers->count)
            sift(timers, timers->heap[timers->count + 1], place);
        timer->place = 0;
        return true;
    }
    if (!place && timers->count + 1 >= timers->capacity && !grow(timers))
        return false;
    sift(timers, (struct timer_entry){due_ns, timer}, place ? place : ++timers->count);
    return true;
}

void timers_clear(struct timers *timers)
{
    timers->runtime->give(timers->heap, heap_bytes(timers->capacity));
    *timers = (struct timers){.runtime = timers->runtime};
}
