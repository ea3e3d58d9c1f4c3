/* Timers that are set to a time of the wall clock. The kernel runs them, so each is given as long
 * as it has left when it is set, and does not follow a later change. */
#include "shim/clock/clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/timerfd.h>

#define DESCRIPTORS 65536
#define TIMERS 1024

/* No call tells a timer's clock, so those of the wall clock are noted as they are made. */
static _Atomic bool is_wall_descriptor[DESCRIPTORS];
static _Atomic uintptr_t wall_timers[TIMERS]; /* the complement of each, since one may be 0 */

static const struct itimerspec *in_real_time(const struct itimerspec *setting,
                                             struct itimerspec *copy)
{
    union wall_clock clock = clock_now_in_force();
    if (!setting || wall_is_real(clock) || ns_of(setting->it_value) <= 0 ||
        (uint64_t)setting->it_value.tv_nsec >= NS_PER_S)
        return setting;
    wide_ns real_ns = clock_real_ns(CLOCK_REALTIME);
    wide_ns left_ns = ns_of(setting->it_value) - clock_shown_ns(clock, real_ns);
    *copy = (struct itimerspec){setting->it_interval, clock_timespec_of(real_ns + left_ns)};
    return copy;
}

CLOCK_HOOK int timerfd_create(clockid_t id, int flags)
{
    int fd = NEXT(timerfd_create)(id, flags);
    if (fd >= 0 && fd < DESCRIPTORS)
        is_wall_descriptor[fd] = clock_is_wall(id);
    return fd;
}

CLOCK_HOOK int timerfd_settime(int fd, int flags, const struct itimerspec *setting,
                               struct itimerspec *old)
{
    struct itimerspec copy;
    if ((flags & TFD_TIMER_ABSTIME) && fd >= 0 && fd < DESCRIPTORS && is_wall_descriptor[fd])
        setting = in_real_time(setting, &copy);
    return NEXT(timerfd_settime)(fd, flags, setting, old);
}

/* Puts `word` in place of the first entry that is `former`. False if none is. */
static bool replace_timer(uintptr_t former, uintptr_t word)
{
    for (int i = 0; i < TIMERS; i++) {
        uintptr_t found = former;
        if (wall_timers[i] == former &&
            atomic_compare_exchange_strong(&wall_timers[i], &found, word))
            return true;
    }
    return false;
}

CLOCK_HOOK int timer_create(clockid_t id, struct sigevent *event, timer_t *timer)
{
    int result = NEXT(timer_create)(id, event, timer);
    if (!result)
        replace_timer(~(uintptr_t)*timer, 0); /* a parent's, before a fork */
    if (!result && clock_is_wall(id))
        replace_timer(0, ~(uintptr_t)*timer);
    return result;
}

CLOCK_HOOK int timer_delete(timer_t timer)
{
    replace_timer(~(uintptr_t)timer, 0);
    return NEXT(timer_delete)(timer);
}

CLOCK_HOOK int timer_settime(timer_t timer, int flags, const struct itimerspec *setting,
                             struct itimerspec *old)
{
    struct itimerspec copy;
    if ((flags & TIMER_ABSTIME) && replace_timer(~(uintptr_t)timer, ~(uintptr_t)timer))
        setting = in_real_time(setting, &copy);
    return NEXT(timer_settime)(timer, flags, setting, old);
}
