/* The links that are due at some time, as a binary heap. Its owner serialises the calls. */
#ifndef SNAG_SHIM_RUNTIME_TIMERS_H
#define SNAG_SHIM_RUNTIME_TIMERS_H

#include "shim/conn/link.h"

struct timer {
    uint64_t due_ns;
    struct link *link;
};

struct timers {
    struct timer *heap; /* from index 1 */
    uint32_t count;
    uint32_t capacity;
};

/* Adds or moves the link's timer, or with NEVER removes it. False for want of memory. */
bool timers_set(struct timers *timers, struct link *link, uint64_t due_ns);

/* The one that is due first, or with none, one that is NEVER due. */
static inline struct timer timers_first(const struct timers *timers)
{
    return timers->count ? timers->heap[1] : (struct timer){NEVER, NULL};
}

void timers_clear(struct timers *timers);

#endif
