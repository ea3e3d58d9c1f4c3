/* The calls that wait until a time of the wall clock.
 *
 * A wait ends when the program's clock reaches its deadline, or after as long as it had left when
 * it began, whichever is first. So it neither spins under a clock that is behind or frozen, nor
 * hangs under one that is ahead. It is made in slices, so that it notices a change. */
#include "shim/clock/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#define SLICE_NS (50 * NS_PER_MS)
#define SIGNAL_COUNTS 1021

/* What glibc keeps in a condition variable's `__wrefs`. */
enum { COND_IS_SHARED = 1, COND_IS_MONOTONIC = 2 };

struct wait {
    clockid_t id;
    const struct timespec *deadline;
    bool is_sliced;
    wide_ns end_ns;        /* on the monotonic clock */
    struct timespec slice; /* its end, on the real clock */
};

/* False if the wait is over. It still has a slice then, which ends at once. */
static bool next_slice(struct wait *wait)
{
    wide_ns real_ns = clock_real_ns(wait->id);
    wide_ns steady_ns = clock_real_ns(CLOCK_MONOTONIC);
    wide_ns left_ns = ns_of(*wait->deadline) - clock_shown_ns(clock_now_in_force(), real_ns);
    if (!wait->end_ns)
        wait->end_ns = steady_ns + left_ns;
    if (left_ns > wait->end_ns - steady_ns)
        left_ns = wait->end_ns - steady_ns;
    wait->slice = clock_timespec_of(real_ns + (left_ns < (wide_ns)SLICE_NS ? left_ns : SLICE_NS));
    return left_ns > 0;
}

static struct wait begin_wait(clockid_t id, const struct timespec *deadline)
{
    struct wait wait = {id, deadline,
                        .is_sliced = clock_is_wall(id) && deadline && deadline->tv_sec >= 0 &&
                                     (uint64_t)deadline->tv_nsec < NS_PER_S};
    if (wait.is_sliced)
        next_slice(&wait);
    return wait;
}

/* Makes `call`, which waits `until`, for as long as it has `timed_out` too soon. */
#define WAIT(id, deadline, call, timed_out)                                                        \
    ({                                                                                             \
        struct wait wait = begin_wait(id, deadline);                                               \
        const struct timespec *until = wait.is_sliced ? &wait.slice : (deadline);                  \
        __auto_type result = call;                                                                 \
        while (wait.is_sliced && (timed_out) && next_slice(&wait))                                 \
            result = call;                                                                         \
        result;                                                                                    \
    })
#define RETURNS_IT (result == ETIMEDOUT)
#define SETS_ERRNO (result < 0 && errno == ETIMEDOUT)

/* A function of one object, and its later form that takes a clock. */
#define TIMED_PAIR(timed, clocked, type, timed_out)                                                \
    CLOCK_HOOK int timed(type object, const struct timespec *deadline)                             \
    {                                                                                              \
        return WAIT(CLOCK_REALTIME, deadline, NEXT(timed)(object, until), timed_out);              \
    }                                                                                              \
    CLOCK_HOOK int clocked(type object, clockid_t id, const struct timespec *deadline)             \
    {                                                                                              \
        return WAIT(id, deadline, NEXT(clocked)(object, id, until), timed_out);                    \
    }

TIMED_PAIR(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t *, RETURNS_IT)
TIMED_PAIR(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t *, RETURNS_IT)
TIMED_PAIR(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t *, RETURNS_IT)
TIMED_PAIR(sem_timedwait, sem_clockwait, sem_t *, SETS_ERRNO)

CLOCK_HOOK int pthread_timedjoin_np(pthread_t thread, void **value, const struct timespec *deadline)
{
    return WAIT(CLOCK_REALTIME, deadline, NEXT(pthread_timedjoin_np)(thread, value, until),
                RETURNS_IT);
}

CLOCK_HOOK int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t id,
                                    const struct timespec *deadline)
{
    return WAIT(id, deadline, NEXT(pthread_clockjoin_np)(thread, value, id, until), RETURNS_IT);
}

CLOCK_HOOK int mtx_timedlock(mtx_t *mutex, const struct timespec *deadline)
{
    return WAIT(CLOCK_REALTIME, deadline, NEXT(mtx_timedlock)(mutex, until),
                result == thrd_timedout);
}

CLOCK_HOOK int mq_timedsend(mqd_t queue, const char *data, size_t size, unsigned priority,
                            const struct timespec *deadline)
{
    return WAIT(CLOCK_REALTIME, deadline, NEXT(mq_timedsend)(queue, data, size, priority, until),
                SETS_ERRNO);
}

CLOCK_HOOK ssize_t mq_timedreceive(mqd_t queue, char *data, size_t size, unsigned *priority,
                                   const struct timespec *deadline)
{
    return WAIT(CLOCK_REALTIME, deadline, NEXT(mq_timedreceive)(queue, data, size, priority, until),
                SETS_ERRNO);
}

CLOCK_HOOK int clock_nanosleep(clockid_t id, int flags, const struct timespec *time,
                               struct timespec *left)
{
    return WAIT(flags & TIMER_ABSTIME ? id : CLOCK_MONOTONIC, time,
                NEXT(clock_nanosleep)(id, flags, until, left), !result);
}

/* A signal that comes between two slices finds nobody waiting. So signals are counted, and a wait
 * that may have missed one returns as if woken, which the caller must allow for. */
static _Atomic uint32_t *signals_of(const void *condition)
{
    static _Atomic uint32_t counts[SIGNAL_COUNTS];
    return &counts[(uintptr_t)condition % SIGNAL_COUNTS];
}

#define COUNTED(name, type)                                                                        \
    CLOCK_HOOK int name(type condition)                                                            \
    {                                                                                              \
        atomic_fetch_add(signals_of(condition), 1);                                                \
        return NEXT(name)(condition);                                                              \
    }

COUNTED(pthread_cond_signal, pthread_cond_t *)
COUNTED(pthread_cond_broadcast, pthread_cond_t *)
COUNTED(cnd_signal, cnd_t *)
COUNTED(cnd_broadcast, cnd_t *)

static unsigned traits_of(const void *condition)
{
    return __atomic_load_n(&((const pthread_cond_t *)condition)->__data.__wrefs, __ATOMIC_RELAXED);
}

/* `code` is the result that says that the time is up. Another process's signals are not counted. */
#define WAIT_FOR_SIGNAL(condition, id, deadline, call, code)                                       \
    ({                                                                                             \
        uint32_t signals = atomic_load(signals_of(condition));                                     \
        bool is_shared = traits_of(condition) & COND_IS_SHARED;                                    \
        bool is_woken = false;                                                                     \
        int outcome =                                                                              \
            WAIT(id, deadline, call,                                                               \
                 result == (code) && next_slice(&wait) &&                                          \
                     !(is_woken = is_shared || atomic_load(signals_of(condition)) != signals));    \
        is_woken ? 0 : outcome;                                                                    \
    })

CLOCK_HOOK int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                      const struct timespec *deadline)
{
    clockid_t id = traits_of(condition) & COND_IS_MONOTONIC ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    return WAIT_FOR_SIGNAL(condition, id, deadline,
                           NEXT(pthread_cond_timedwait)(condition, mutex, until), ETIMEDOUT);
}

CLOCK_HOOK int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                      clockid_t id, const struct timespec *deadline)
{
    return WAIT_FOR_SIGNAL(condition, id, deadline,
                           NEXT(pthread_cond_clockwait)(condition, mutex, id, until), ETIMEDOUT);
}

CLOCK_HOOK int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    return WAIT_FOR_SIGNAL(condition, CLOCK_REALTIME, deadline,
                           NEXT(cnd_timedwait)(condition, mutex, until), thrd_timedout);
}

/* C++'s futures and Abseil wait on a futex by themselves. */
CLOCK_HOOK long syscall(long number, ...)
{
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);
    int operation = (int)(intptr_t)words[1] & ~FUTEX_PRIVATE_FLAG;
    clockid_t id = (clockid_t)(intptr_t)words[0];
    if (number == SYS_clock_gettime && clock_is_wall(id) && !wall_is_real(clock_now_in_force()))
        return clock_gettime(id, words[1]);
    bool waits = number == SYS_futex && operation == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME);
    return WAIT(waits ? CLOCK_REALTIME : CLOCK_MONOTONIC, words[3],
                NEXT(syscall)(number, words[0], words[1], words[2], until, words[4], words[5]),
                SETS_ERRNO);
}
