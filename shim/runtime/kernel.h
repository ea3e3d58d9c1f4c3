/* Small questions to the kernel. Inside the shim, failure is a negative errno, as it is there. */
#ifndef SNAG_SHIM_RUNTIME_KERNEL_H
#define SNAG_SHIM_RUNTIME_KERNEL_H

#include "shim/runtime/real.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>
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

/* What to add to this process's monotonic clock to get the daemon's, on which all times are. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t clock_shift_ns;

static inline uint64_t shifted_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec +
           atomic_load_explicit(&clock_shift_ns, memory_order_relaxed);
}

static inline struct timespec unshifted(uint64_t time_ns)
{
    int64_t own_ns = (int64_t)(time_ns - atomic_load(&clock_shift_ns));
    return ns_timespec(own_ns > 0 ? (uint64_t)own_ns : 1);
}

static inline uint64_t now_ns(void)
{
    struct timespec now;
    libc.clock_gettime(CLOCK_MONOTONIC, &now);
    return shifted_ns(now);
}

/* What poll says of the descriptor now. */
unsigned kernel_events(int fd);

/* An option that is an int, or -1. */
int kernel_option(int fd, int level, int name);

/* The answer to FIONREAD or the like, or 0. */
int kernel_count(int fd, unsigned long request);

/* A number that no other socket has had since the machine started, or 0. */
uint64_t kernel_cookie(int fd);

bool kernel_blocks(int fd);

/* Whether the result of a read or a write says that the connection has failed. */
bool kernel_ends_connection(ssize_t result);

/* Sleeps while `*word` is `seen`, until the deadline if that is not NEVER. Returns 0, -ETIMEDOUT or
 * -EINTR. With no deadline it resumes after a handler with SA_RESTART, just as recv does. */
int futex_wait(const _Atomic uint32_t *word, uint32_t seen, uint64_t deadline_ns);
void futex_wake(const _Atomic uint32_t *word, int count);

/* Sleeps for about that long. It is no cancellation point. */
void kernel_nap(uint64_t duration_ns);

/* As gettid and fstatat, whose symbols an older glibc lacks. An empty path stands for `folder`. */
int32_t kernel_thread_id(void);
bool kernel_stat(int folder, const char *path, struct stat *status);

/* Reads the start of a file as a string, which is empty on failure. */
void kernel_read_text(const char *path, char *text, size_t capacity);

#endif
