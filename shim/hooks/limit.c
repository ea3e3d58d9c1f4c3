/* The calls that set resource limits. */
#include "shim/process.h"
#include "shim/real.h"

SNAG_HOOK int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    process_before_limit(resource, limit->rlim_cur);
    return REAL(setrlimit)(resource, limit);
}

SNAG_HOOK int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit)
{
    process_before_limit(resource, limit->rlim_cur);
    return REAL(setrlimit64)(resource, limit);
}

SNAG_HOOK int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit,
                      struct rlimit *previous)
{
    if (limit && (!pid || pid == getpid()))
        process_before_limit(resource, limit->rlim_cur);
    return REAL(prlimit)(pid, resource, limit, previous);
}

SNAG_HOOK int prlimit64(pid_t pid, enum __rlimit_resource resource, const struct rlimit64 *limit,
                        struct rlimit64 *previous)
{
    if (limit && (!pid || pid == getpid()))
        process_before_limit(resource, limit->rlim_cur);
    return REAL(prlimit64)(pid, resource, limit, previous);
}
