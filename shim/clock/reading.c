/* The calls that tell the time. */
#include "shim/clock/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/time.h>
#include <sys/timeb.h>

CLOCK_HOOK const char snag_clock_library = 1;

/* NOLINTNEXTLINE(readability-redundant-declaration): it is missing if libsnag.so is */
extern __attribute__((weak, visibility("default"))) int64_t snag_wall_clock(void);

/* Before glibc 2.36, dlsym gives the oldest version of a function that has several. */
void *clock_find_next(const char *name)
{
    int saved_errno = errno;
    const char *version = strcmp(name, "pthread_cond_clockwait") == 0 ? NULL
                          : strstr(name, "pthread_cond_") == name     ? "GLIBC_2.3.2"
                          : strstr(name, "timer_") == name            ? "GLIBC_2.3.3"
                                                                      : NULL;
    void *function = (version ? dlvsym(RTLD_NEXT, name, version) : NULL) ?: dlsym(RTLD_NEXT, name);
    errno = saved_errno;
    return function;
}

struct timespec clock_timespec_of(wide_ns time_ns)
{
    wide_ns last_ns = ns_of((struct timespec){LONG_MAX, 0});
    time_ns = time_ns < 1 ? 1 : time_ns > last_ns ? last_ns : time_ns;
    return (struct timespec){(time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S)};
}

bool clock_is_wall(clockid_t id)
{
    return id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE || id == CLOCK_REALTIME_ALARM ||
           id == CLOCK_TAI;
}

union wall_clock clock_now_in_force(void)
{
    return (union wall_clock){.word = snag_wall_clock ? snag_wall_clock() : 0};
}

wide_ns clock_real_ns(clockid_t id)
{
    struct timespec now = {0};
    NEXT(clock_gettime)(id, &now);
    return ns_of(now);
}

/* False if the program is to have the real time. */
static bool read_changed(clockid_t id, struct timespec *now)
{
    union wall_clock clock = clock_is_wall(id) ? clock_now_in_force() : (union wall_clock){0};
    if (wall_is_real(clock))
        return false;
    /* The coarse clock lags, and would step back from the moment at which a frozen one resumes. */
    wide_ns time_ns = clock_shown_ns(clock, clock_real_ns(id == CLOCK_TAI ? id : CLOCK_REALTIME));
    *now = time_ns ? clock_timespec_of(time_ns) : (struct timespec){0};
    return true;
}

CLOCK_HOOK int clock_gettime(clockid_t id, struct timespec *now)
{
    return read_changed(id, now) ? 0 : NEXT(clock_gettime)(id, now);
}

/* glibc declares `result` as never NULL, and programs that want only the zone pass that. */
CLOCK_HOOK int hooked_gettimeofday(struct timeval *result, void *zone) __asm__("gettimeofday");
int hooked_gettimeofday(struct timeval *result, void *zone)
{
    struct timespec now;
    int status = ((__typeof__(&hooked_gettimeofday))NEXT(gettimeofday))(result, zone);
    if (!status && result && read_changed(CLOCK_REALTIME, &now))
        *result = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return status;
}

CLOCK_HOOK time_t time(time_t *result)
{
    struct timespec now;
    if (!read_changed(CLOCK_REALTIME, &now))
        return NEXT(time)(result);
    if (result)
        *result = now.tv_sec;
    return now.tv_sec;
}

CLOCK_HOOK int timespec_get(struct timespec *now, int base)
{
    return base == TIME_UTC && read_changed(CLOCK_REALTIME, now) ? base
                                                                 : NEXT(timespec_get)(now, base);
}

CLOCK_HOOK int ftime(struct timeb *result)
{
    struct timespec now;
    int status = clock_gettime(CLOCK_REALTIME, &now);
    *result =
        (struct timeb){.time = now.tv_sec, .millitm = (unsigned short)(now.tv_nsec / NS_PER_MS)};
    return status;
}
