/* The calls that get and set resource limits. In glibc, each of them is the system call prlimit. */
#include "shim/runtime/limit.h"
#include "shim/attach/attachment.h"
#include "shim/process/ending.h"
#include "shim/runtime/real.h"

/* The pump needs descriptors, and poll refuses more entries than the limit. */
#define LEAST_DESCRIPTORS 8

SNAG_HOOK int prlimit64(pid_t pid, enum __rlimit_resource resource, const struct rlimit64 *limit,
                        struct rlimit64 *previous)
{
    bool is_own = !pid || pid == attachment.own_pid;
    if (resource == RLIMIT_NPROC && is_own && attachment_is_mine())
        return limit_control(limit, previous);
    if (resource == RLIMIT_NOFILE && is_own && limit && limit->rlim_max < LEAST_DESCRIPTORS &&
        attachment_is_mine())
        ending_stand_down(
            "the process forbids itself descriptors (RLIMIT_NOFILE), so it has no more "
            "faults" USE_RELAY,
            limit->rlim_max > STDERR_FILENO + 1);
    return REAL(prlimit64)(pid, resource, limit, previous);
}

SNAG_HOOK int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit)
{
    return prlimit64(0, resource, limit, NULL);
}

SNAG_HOOK int getrlimit64(__rlimit_resource_t resource, struct rlimit64 *limit)
{
    return prlimit64(0, resource, NULL, limit);
}

#if __WORDSIZE == 64 /* elsewhere, their limits have another size */
SNAG_HOOK int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit,
                      struct rlimit *previous)
{
    return prlimit64(pid, resource, (const struct rlimit64 *)limit, (struct rlimit64 *)previous);
}

SNAG_HOOK int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    return prlimit(0, resource, limit, NULL);
}

SNAG_HOOK int getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
    return prlimit(0, resource, NULL, limit);
}
#endif
