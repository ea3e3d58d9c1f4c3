/* The calls that end a process, fork it with no handlers, or change what it is and may do. */
#include "shim/process/process.h"
#include "shim/process/ending.h"
#include "shim/runtime/real.h"

#include <linux/seccomp.h>

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): libc's own names */
SNAG_HOOK void _exit(int status)
{
    ending_by_exit();
    REAL(_exit)(status);
    __builtin_unreachable();
}

SNAG_HOOK void _Exit(int status)
{
    _exit(status);
}

SNAG_HOOK pid_t _Fork(void)
{
    struct bare_fork fork = process_before_bare_fork(0);
    pid_t pid = REAL(_Fork)();
    process_after_bare_fork(fork, pid == 0);
    return pid;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

SNAG_HOOK int daemon(int keeps_folder, int keeps_streams)
{
    ending_drain();
    return REAL(daemon)(keeps_folder, keeps_streams);
}

struct clone_start {
    struct bare_fork fork;
    int (*run)(void *);
    void *argument;
};

static int run_clone(void *context)
{
    struct clone_start start = *(struct clone_start *)context;
    process_after_bare_fork(start.fork, true);
    int status = start.run(start.argument);
    process_before_thread_exit();
    return status;
}

SNAG_HOOK int clone(int (*run)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *storage = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);
    struct clone_start start = {process_before_bare_fork((unsigned)flags), run, argument};
    bool wraps = start.fork.is_followed && run;
    int pid = REAL(clone)(wraps ? run_clone : run, stack, flags, wraps ? &start : argument,
                          parent_tid, storage, child_tid);
    process_after_bare_fork(start.fork, false);
    return pid;
}

#define CHANGE_HOOK(name, parameters, ...)                                                         \
    SNAG_HOOK int name parameters                                                                  \
    {                                                                                              \
        bool is_followed = process_before_change();                                                \
        int result = REAL(name)(__VA_ARGS__);                                                      \
        process_after_change(is_followed);                                                         \
        return result;                                                                             \
    }

CHANGE_HOOK(setuid, (uid_t id), id)
CHANGE_HOOK(seteuid, (uid_t id), id)
CHANGE_HOOK(setreuid, (uid_t own, uid_t effective), own, effective)
CHANGE_HOOK(setresuid, (uid_t own, uid_t effective, uid_t saved), own, effective, saved)
CHANGE_HOOK(setgid, (gid_t id), id)
CHANGE_HOOK(setegid, (gid_t id), id)
CHANGE_HOOK(setregid, (gid_t own, gid_t effective), own, effective)
CHANGE_HOOK(setresgid, (gid_t own, gid_t effective, gid_t saved), own, effective, saved)
CHANGE_HOOK(setgroups, (size_t count, const gid_t *groups), count, groups)
CHANGE_HOOK(initgroups, (const char *user, gid_t group), user, group)
CHANGE_HOOK(capset, (void *header, const void *sets), header, sets)
CHANGE_HOOK(unshare, (int flags), flags)
CHANGE_HOOK(setns, (int fd, int kind), fd, kind)

static bool begin_control(int option, const unsigned long words[4])
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): prctl passes it as a number */
    const struct sock_fprog *filter = (const void *)words[1];
    if (option == PR_SET_SECCOMP && words[0] == SECCOMP_MODE_STRICT)
        return process_before_filter(NULL);
    if (option == PR_SET_SECCOMP)
        return words[0] == SECCOMP_MODE_FILTER && filter && filter->filter &&
               process_before_filter(filter);
    return (option == PR_SET_DUMPABLE || option == PR_SET_KEEPCAPS || option == PR_SET_SECUREBITS ||
            option == PR_SET_NO_NEW_PRIVS || option == PR_CAPBSET_DROP) &&
           process_before_change();
}

SNAG_HOOK int prctl(int option, ...)
{
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (int i = 0; i < 4; i++)
        words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    bool is_followed = begin_control(option, words);
    int result = REAL(prctl)(option, words[0], words[1], words[2], words[3]);
    process_after_change(is_followed);
    return result;
}
