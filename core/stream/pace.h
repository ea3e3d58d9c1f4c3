/* The byte effects of one firing on one stream. Each answers for itself when the next bytes may
 * go, and how many; the schedule combines the answers. */
#ifndef SNAG_CORE_STREAM_PACE_H
#define SNAG_CORE_STREAM_PACE_H

#include "core/rules/unit.h"

/* `size` bytes may go at `at_ns`. */
struct allowance {
    uint64_t at_ns;
    uint64_t size;
};

/* `delay` and `jitter`: how late the bytes that were offered at that time are to arrive. */
uint64_t pace_delay_ns(struct firing *firing, enum direction direction, uint64_t offered_ns);

/* `bandwidth` and `drip`, for bytes that nothing else would hold beyond `wanted`. Asking again
 * gives the same answer until pace_pass has used it up. */
struct allowance pace_bandwidth(struct firing *firing, enum direction direction,
                                struct allowance wanted, uint64_t now_ns);
struct allowance pace_drip(struct firing *firing, enum direction direction, struct allowance wanted,
                           uint64_t now_ns);

/* `corrupt`: flips some of the next bytes, by their position in the stream. Whether it did. */
bool pace_corrupt(const struct firing *firing, enum direction direction, unsigned char *data,
                  size_t size);

/* Records that bytes have gone. */
void pace_pass(struct pace *pace, uint64_t size);

/* The same for bytes that another process has moved, the last of them perhaps just now. */
void pace_pass_elsewhere(struct firing *firing, enum direction direction, uint64_t size,
                         uint64_t now_ns);

#endif
