/* Time, bits and bounds, for every layer. */
#ifndef SNAG_CORE_BASE_BASICS_H
#define SNAG_CORE_BASE_BASICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define NEVER UINT64_MAX /* a time that does not come, or a count with no end */

#define BIT(index) (UINT64_C(1) << (index))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* A hot path becomes one function with all that it calls, up to what is kept out of line. That
 * also keeps a slow path's stack frame out of a quick one. */
#define HOT_PATH __attribute__((flatten))
#define OUT_OF_LINE __attribute__((noinline))

static inline uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static inline uint64_t greatest(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

#endif
