#include "control/util/clock.h"

#include "core/rules/rule.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <math.h>
#include <time.h>

/* Goes past any preload that fakes time, for libevent too: hosts compare the daemon's times with
 * the kernel's clock. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
    static _Atomic(int (*)(clockid_t, struct timespec *)) libc_own;
    if (!libc_own)
        libc_own = dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), "clock_gettime");
    return libc_own(clock, now);
}

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t clock_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t clock_unix_us(void)
{
    return (int64_t)(read_ns(CLOCK_REALTIME) / 1000);
}

double clock_unix_s(uint64_t monotonic_ns)
{
    uint64_t unix_ns = read_ns(CLOCK_REALTIME) - clock_now_ns() + monotonic_ns;
    return floor((double)unix_ns / 1e6) / 1e3;
}

struct timeval clock_timeval(uint64_t duration_ns)
{
    uint64_t duration_us = duration_ns / 1000 + (duration_ns % 1000 != 0);
    return (struct timeval){(time_t)(duration_us / 1000000), (suseconds_t)(duration_us % 1000000)};
}

struct timespec clock_timespec(uint64_t duration_ns)
{
    return (struct timespec){(time_t)(duration_ns / NS_PER_S), (long)(duration_ns % NS_PER_S)};
}
