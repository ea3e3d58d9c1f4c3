#include "shim/runtime/timers.h"

#include "shim/runtime/pool.h"

#include <string.h>

static size_t heap_bytes(uint32_t capacity)
{
    return capacity * sizeof(struct timer);
}

static void put(struct timers *timers, struct timer timer, uint32_t place)
{
    timers->heap[place] = timer;
    timer.link->timer_place = place;
}

/* Puts the timer where it belongs, starting from a place that is vacant. */
static void sift(struct timers *timers, struct timer timer, uint32_t place)
{
    const struct timer *heap = timers->heap;
    for (; place > 1 && heap[place / 2].due_ns > timer.due_ns; place /= 2)
        put(timers, heap[place / 2], place);
    for (uint32_t child; (child = 2 * place) <= timers->count; place = child) {
        child += child < timers->count && heap[child + 1].due_ns < heap[child].due_ns;
        if (heap[child].due_ns >= timer.due_ns)
            break;
        put(timers, heap[child], place);
    }
    put(timers, timer, place);
}

static bool grow(struct timers *timers)
{
    uint32_t capacity = timers->capacity ? 2 * timers->capacity : 64;
    struct timer *heap = pool_take(heap_bytes(capacity));
    if (!heap)
        return false;
    if (timers->heap)
        memcpy(heap, timers->heap, heap_bytes(timers->capacity));
    pool_give(timers->heap, heap_bytes(timers->capacity));
    timers->heap = heap;
    timers->capacity = capacity;
    return true;
}

bool timers_set(struct timers *timers, struct link *link, uint64_t due_ns)
{
    uint32_t place = link->timer_place;
    if (due_ns == NEVER) {
        if (place && place <= --timers->count)
            sift(timers, timers->heap[timers->count + 1], place);
        link->timer_place = 0;
        return true;
    }
    if (!place && timers->count + 1 >= timers->capacity && !grow(timers))
        return false;
    sift(timers, (struct timer){due_ns, link}, place ? place : ++timers->count);
    return true;
}

void timers_clear(struct timers *timers)
{
    pool_give(timers->heap, heap_bytes(timers->capacity));
    *timers = (struct timers){0};
}
