/* Which of the shim's own system calls the host's seccomp filters allow.
 *
 * Each filter is tried on a list of those calls before the kernel gets it. Whoever adds a system
 * call to the shim adds it to that list. For use anywhere. */
#ifndef SNAG_SHIM_RUNTIME_SANDBOX_H
#define SNAG_SHIM_RUNTIME_SANDBOX_H

#include <linux/filter.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Faults go on without all but the first. */
enum need {
    NEED_CORE = 1,
    NEED_SOCKET = 2,   /* to attach again, and to learn about addresses */
    NEED_CONNECT = 4,  /* for those too, and for a reset */
    NEED_FILES = 8,    /* to look at /proc, and at a program that the host starts */
    NEED_PROCESS = 16, /* to name threads, and to ask about the process */
    NEED_ALL = 31,
    NEED_ERRAND = 32, /* to reach the relay, which only --tls does */
    NEED_HOPS = 64,   /* for a dead link */
};

extern __attribute__((visibility("hidden"))) _Atomic unsigned sandbox_forbidden;

static inline bool sandbox_allows(unsigned needs)
{
    return !(atomic_load(&sandbox_forbidden) & needs);
}

struct sandbox_verdict {
    unsigned forbidden;
    const char *call;      /* the first of NEED_CORE that is */
    bool host_may_connect; /* or accept */
};

/* NULL is the strict mode, which has no filter. */
struct sandbox_verdict sandbox_judge(const struct sock_fprog *filter);

#endif
