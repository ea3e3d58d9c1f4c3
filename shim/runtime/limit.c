#include "shim/runtime/limit.h"

#include "shim/runtime/real.h"

#include <errno.h>

static struct {
    _Atomic bool is_shown;
    struct rlimit64 shown;
    rlim64_t real_hard;
} limit;

static int set(rlim64_t soft, rlim64_t hard)
{
    return REAL(prlimit64)(0, RLIMIT_NPROC, &(struct rlimit64){soft, hard}, NULL);
}

int limit_control(const struct rlimit64 *wanted, struct rlimit64 *previous)
{
    struct rlimit64 old;
    if (REAL(prlimit64)(0, RLIMIT_NPROC, NULL, &old) != 0)
        return -1;
    rlim64_t real_hard = old.rlim_max;
    if (limit.is_shown)
        old = limit.shown;
    if (wanted) {
        /* Only the kernel can tell whether the host may raise its hard limit. */
        if (wanted->rlim_max > old.rlim_max) {
            limit_enforce();
            limit.is_shown = false;
        }
        bool shows =
            wanted->rlim_cur <= least(wanted->rlim_max, 1) && wanted->rlim_max <= old.rlim_max;
        if (set(wanted->rlim_cur, shows ? real_hard : wanted->rlim_max) != 0)
            return -1;
        limit.shown = *wanted;
        limit.real_hard = real_hard;
        limit.is_shown = shows;
    }
    /* Chromium passes memory that is read-only, to see that this fails. */
    if (previous && REAL(prlimit64)(0, RLIMIT_NPROC, NULL, previous) != 0)
        return -1;
    if (previous)
        *previous = old;
    return 0;
}

void limit_lift(bool lifts)
{
    if (limit.is_shown)
        set(lifts ? limit.real_hard : limit.shown.rlim_cur, limit.real_hard);
}

void limit_enforce(void)
{
    int saved_errno = errno;
    if (limit.is_shown)
        set(limit.shown.rlim_cur, limit.shown.rlim_max);
    errno = saved_errno;
}
