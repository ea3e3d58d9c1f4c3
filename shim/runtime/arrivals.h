/* When the bytes came that wait in the kernel, and that the flow has yet to be offered.
 *
 * It takes no memory while it is empty. Its owner serialises the calls. */
#ifndef SNAG_SHIM_RUNTIME_ARRIVALS_H
#define SNAG_SHIM_RUNTIME_ARRIVALS_H

#include <stdint.h>

#define ARRIVALS_MAX 1024

/* The stream up to this position was there at this time. */
struct arrival {
    uint64_t end;
    uint64_t time_ns;
};

struct arrivals {
    struct arrival *list;
    uint32_t first;
    uint32_t count;
};

/* When the list is full, neighbours are merged, which makes bytes later and never earlier. */
void arrivals_add(struct arrivals *arrivals, struct arrival arrival);

/* The arrival of the byte at `position`, or else `otherwise`. Forgets the ones before it. */
struct arrival arrivals_find(struct arrivals *arrivals, uint64_t position,
                             struct arrival otherwise);

/* Where the last one ends, or 0. */
static inline uint64_t arrivals_end(const struct arrivals *arrivals)
{
    return arrivals->count ? arrivals->list[arrivals->first + arrivals->count - 1].end : 0;
}

void arrivals_clear(struct arrivals *arrivals);

#endif
