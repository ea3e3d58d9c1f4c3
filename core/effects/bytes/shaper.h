/* A byte effect. Each answers for one firing on one stream, and the schedule combines the answers.
 *
 * A handler leaves out what it has no say in. */
#ifndef SNAG_CORE_EFFECTS_BYTES_SHAPER_H
#define SNAG_CORE_EFFECTS_BYTES_SHAPER_H

#include "core/base/choice.h"
#include "core/effects/handlers.h"

/* `size` bytes may go at `at_ns`. */
struct allowance {
    uint64_t at_ns;
    uint64_t size;
};

/* What a stream's queue must be able to hold. */
struct demand {
    uint64_t delay_ns;    /* the sum of the longest delays */
    double bytes_per_s;   /* the slowest rate */
    uint64_t piece_bytes; /* the most that goes at once */
};

struct shaper {
    /* How late the bytes or the FIN that were offered at that time are to arrive. */
    uint64_t (*delay_ns)(struct firing *firing, enum direction direction, uint64_t offered_ns);
    /* When the next bytes may go and how many, if nothing else would hold them beyond `wanted`.
     * Asking again gives the same answer until bytes have passed. */
    struct allowance (*allow)(struct firing *firing, enum direction direction,
                              struct allowance wanted, uint64_t now_ns);
    /* Changes bytes in place as they go. Returns whether it did. */
    bool (*change)(const struct firing *firing, enum direction direction, unsigned char *data,
                   size_t size);
    /* How much later than that the FIN is to arrive. */
    uint64_t (*fin_delay_ns)(const struct step *step);
    void (*demand)(const struct step *step, struct demand *demand);
};

/* The key for one kind of choice on one stream. */
static inline uint64_t stream_key(const struct firing *firing, int use, enum direction direction)
{
    return choice_mix(choice_mix(firing->key, (uint64_t)use), direction);
}

static inline void demand_rate(struct demand *demand, double bytes_per_s)
{
    if (bytes_per_s < demand->bytes_per_s)
        demand->bytes_per_s = bytes_per_s;
}

#endif
