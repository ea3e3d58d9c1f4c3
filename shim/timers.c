#include "shim/timers.h"

#include "shim/pool.h"

#include <string.h>

static size_t heap_bytes(uint32_t capacity)
{
    return capacity * sizeof(struct link *);
}

static void put(struct timers *timers, struct link *link, uint32_t place)
{
    timers->heap[place] = link;
    link->timer_place = place;
}

/* Puts the link where it belongs, starting from a place that is vacant. */
static void sift(struct timers *timers, struct link *link, uint32_t place)
{
    struct link **heap = timers->heap;
    for (; place > 1 && heap[place / 2]->timer_ns > link->timer_ns; place /= 2)
        put(timers, heap[place / 2], place);
    for (uint32_t child; (child = 2 * place) <= timers->count; place = child) {
        child += child < timers->count && heap[child + 1]->timer_ns < heap[child]->timer_ns;
        if (heap[child]->timer_ns >= link->timer_ns)
            break;
        put(timers, heap[child], place);
    }
    put(timers, link, place);
}

static bool grow(struct timers *timers)
{
    uint32_t capacity = timers->capacity ? 2 * timers->capacity : 64;
    struct link **heap = pool_take(heap_bytes(capacity));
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
    link->timer_ns = due_ns;
    if (due_ns == NEVER) {
        struct link *last = place ? timers->heap[timers->count--] : link;
        if (last != link)
            sift(timers, last, place);
        link->timer_place = 0;
        return true;
    }
    if (!place && timers->count + 1 >= timers->capacity && !grow(timers))
        return false;
    sift(timers, link, place ? place : ++timers->count);
    return true;
}

void timers_clear(struct timers *timers)
{
    pool_give(timers->heap, heap_bytes(timers->capacity));
    *timers = (struct timers){0};
}
