/* The timeout of a wait that the shim may have to begin again. */
#ifndef SNAG_SHIM_RUNTIME_TIMEOUT_H
#define SNAG_SHIM_RUNTIME_TIMEOUT_H

#include "shim/runtime/kernel.h"

/* The most that the coarse clock lags. */
#define COARSE_TICK_NS (10 * NS_PER_MS)

static inline uint64_t timeout_of_ms(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : (uint64_t)timeout_ms * NS_PER_MS;
}

static inline bool timeout_is_valid(const struct timespec *timeout)
{
    return !timeout || (timeout->tv_sec >= 0 && (uint64_t)timeout->tv_nsec < NS_PER_S);
}

static inline uint64_t timeout_of(const struct timespec *timeout)
{
    return timeout ? timespec_ns(*timeout) : NEVER;
}

static inline uint64_t deadline_after(uint64_t timeout_ns)
{
    return timeout_ns && timeout_ns != NEVER ? now_ns() + timeout_ns : timeout_ns;
}

/* An idle wait is begun again only if the rules change during it, so it notes its start on the
 * coarse clock, which never costs a system call. */
static inline void timeout_mark(struct timespec *mark, bool has_limit)
{
    if (has_limit)
        libc.clock_gettime(CLOCK_MONOTONIC_COARSE, mark);
}

static inline uint64_t deadline_since(const struct timespec *mark, uint64_t timeout_ns)
{
    if (!timeout_ns || timeout_ns == NEVER)
        return timeout_ns;
    return least(shifted_ns(*mark) + COARSE_TICK_NS, now_ns()) + timeout_ns;
}

#endif
