/* libsnag-clock.so, which --clock preloads after libsnag.so. It is a library of its own, so that no
 * time function is hooked otherwise. While the clock is the real one, each hook is libc's call. */
#ifndef SNAG_SHIM_CLOCK_CLOCK_H
#define SNAG_SHIM_CLOCK_CLOCK_H

#include "core/base/basics.h"
#include "core/shared/wall.h"

#include <time.h>

#define CLOCK_HOOK __attribute__((visibility("default")))

/* The function behind a hook. It is looked up at its first use, since an older glibc has some in
 * libraries that are loaded late. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *_Atomic next;                                                     \
        __typeof__(name) *found = next;                                                            \
        if (!found)                                                                                \
            next = found = (__typeof__(name) *)clock_find_next(#name);                             \
        found;                                                                                     \
    })
void *clock_find_next(const char *name);

/* Wide enough for any timespec, in nanoseconds. */
typedef __int128 wide_ns;

static inline wide_ns ns_of(struct timespec time)
{
    return (wide_ns)time.tv_sec * (wide_ns)NS_PER_S + time.tv_nsec;
}

/* Between the first nanosecond of 1970 and the last that a timespec holds. */
struct timespec clock_timespec_of(wide_ns time_ns);

/* Whether that is one of the clocks that show the date. */
bool clock_is_wall(clockid_t id);

union wall_clock clock_now_in_force(void);

wide_ns clock_real_ns(clockid_t id);

/* What the program is shown for a real time. */
static inline wide_ns clock_shown_ns(union wall_clock clock, wide_ns real_ns)
{
    return (wide_ns)clock.us * 1000 + (clock.is_frozen ? 0 : real_ns);
}

#endif
