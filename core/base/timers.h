/* Timers in the order in which they are due, as a binary heap. Its owner serialises the calls. */
#ifndef SNAG_CORE_BASE_TIMERS_H
#define SNAG_CORE_BASE_TIMERS_H

#include "core/base/runtime.h"

/* Lies in whatever is timed, and starts zeroed. */
struct timer {
    uint32_t place; /* in the heap, or 0 */
};

struct timer_entry {
    uint64_t due_ns;
    struct timer *timer;
};

struct timers {
    const struct runtime *runtime; /* its owner sets this, and leaves the rest zero */
    struct timer_entry *heap;      /* from index 1 */
    uint32_t count;
    uint32_t capacity;
};

/* Adds or moves the timer, or with NEVER removes it. False for want of memory. */
bool timers_set(struct timers *timers, struct timer *timer, uint64_t due_ns);

/* The one that is due first, or with none, one that is NEVER due. */
static inline struct timer_entry timers_first(const struct timers *timers)
{
    return timers->count ? timers->heap[1] : (struct timer_entry){NEVER, NULL};
}

/* Forgets them all, and does not touch them. */
void timers_clear(struct timers *timers);

#endif
