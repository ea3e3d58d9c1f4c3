/* Small questions to the kernel. Inside the shim, failure is a negative errno, as it is there. */
#ifndef SNAG_SHIM_KERNEL_H
#define SNAG_SHIM_KERNEL_H

#include "core/rule.h"
#include "shim/real.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>

static inline ssize_t from_libc(ssize_t result)
{
    return result < 0 ? -errno : result;
}

static inline ssize_t to_libc(ssize_t result)
{
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

static inline uint64_t timespec_ns(struct timespec time)
{
    /* A century is as good as for ever, and sums of it cannot overflow. */
    return least((uint64_t)time.tv_sec, 3155760000) * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline struct timespec ns_timespec(uint64_t time_ns)
{
    return (struct timespec){(time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S)};
}

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* What poll says of the descriptor now. */
unsigned kernel_events(int fd);

/* An option that is an int, or -1. */
int kernel_option(int fd, int level, int name);

/* The answer to FIONREAD or the like, or 0. */
int kernel_count(int fd, unsigned long request);

bool kernel_blocks(int fd);

/* Whether the result of a read or a write says that the connection has failed. */
bool kernel_ends_connection(ssize_t result);

/* Sleeps while `*word` is `seen`, until the deadline if that is not NEVER. Returns 0, -ETIMEDOUT or
 * -EINTR. With no deadline it resumes after a handler with SA_RESTART, just as recv does. */
int futex_wait(const _Atomic uint32_t *word, uint32_t seen, uint64_t deadline_ns);
void futex_wake(const _Atomic uint32_t *word, int count);

#endif
