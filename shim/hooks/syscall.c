/* `syscall`, through which a program can make any call that the other hooks stand in front of. */
#include "shim/calls/descriptors.h"
#include "shim/calls/discover.h"
#include "shim/calls/host_close.h"
#include "shim/process/ending.h"
#include "shim/process/process.h"

#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the arguments come as numbers */
#define POINTER(index) ((void *)words[index])
#define INTEGER(index) ((int)words[index])
#define SIZE(index) ((size_t)words[index])
#define ADDRESS(index) ((struct sockaddr *)words[index])

static long pass(long number, const long words[6])
{
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static long call_on_conn(long number, const long words[6])
{
    int fd = INTEGER(0);
    switch (number) {
    case SYS_read:
        return read(fd, POINTER(1), SIZE(2));
    case SYS_readv:
        return readv(fd, POINTER(1), INTEGER(2));
    case SYS_recvfrom:
        return recvfrom(fd, POINTER(1), SIZE(2), INTEGER(3), ADDRESS(4), POINTER(5));
    case SYS_write:
        return write(fd, POINTER(1), SIZE(2));
    case SYS_writev:
        return writev(fd, POINTER(1), INTEGER(2));
    case SYS_sendto:
        return sendto(fd, POINTER(1), SIZE(2), INTEGER(3), ADDRESS(4), (socklen_t)words[5]);
    case SYS_connect:
        return connect(fd, ADDRESS(1), (socklen_t)words[2]);
    default:
        return shutdown(fd, INTEGER(1));
    }
}

static long fork_barely(long number, const long words[6], unsigned long flags)
{
    struct bare_fork fork = process_before_bare_fork(flags);
    long pid = pass(number, words);
    process_after_bare_fork(fork, pid == 0);
    return pid;
}

static bool begin_seccomp(const long words[6])
{
    const struct sock_fprog *filter = POINTER(2);
    /* Libraries find out what the kernel has by calls that must fail. */
    if (INTEGER(0) == SECCOMP_SET_MODE_STRICT)
        return !INTEGER(1) && !filter && process_before_filter(NULL);
    return INTEGER(0) == SECCOMP_SET_MODE_FILTER && filter && filter->filter &&
           process_before_filter(filter);
}

static long change(long number, const long words[6], bool is_followed)
{
    long result = pass(number, words);
    process_after_change(is_followed);
    return result;
}

static long route(long number, const long words[6])
{
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_connect:
    case SYS_shutdown:
        return conn_tracked(INTEGER(0)) ? call_on_conn(number, words) : pass(number, words);
    case SYS_recvmsg:
        return recvmsg(INTEGER(0), POINTER(1), INTEGER(2));
    case SYS_sendmsg:
        return sendmsg(INTEGER(0), POINTER(1), INTEGER(2));
    case SYS_socket:
        return socket(INTEGER(0), INTEGER(1), INTEGER(2));
    case SYS_accept4:
        return accept4(INTEGER(0), ADDRESS(1), POINTER(2), INTEGER(3));
    case SYS_close: /* libuv closes this way */
        if (descriptors_is_own(INTEGER(0)))
            return to_libc(-EBADF);
        return host_close(INTEGER(0), true) ? 0 : pass(number, words);
    case SYS_close_range:
        return close_range((unsigned)words[0], (unsigned)words[1], INTEGER(2));
    case SYS_dup:
        return dup(INTEGER(0));
    case SYS_dup3:
        return dup3(INTEGER(0), INTEGER(1), INTEGER(2));
    case SYS_epoll_ctl:
        return epoll_ctl(INTEGER(0), INTEGER(1), INTEGER(2), POINTER(3));
    case SYS_epoll_pwait:
        return epoll_pwait(INTEGER(0), POINTER(1), INTEGER(2), INTEGER(3), POINTER(4));
    case SYS_epoll_pwait2:
        return epoll_pwait2(INTEGER(0), POINTER(1), INTEGER(2), POINTER(3), POINTER(4));
#ifdef SYS_fork /* newer architectures lack these */
    case SYS_accept:
        return accept(INTEGER(0), ADDRESS(1), POINTER(2));
    case SYS_dup2:
        return dup2(INTEGER(0), INTEGER(1));
    case SYS_epoll_wait:
        return epoll_wait(INTEGER(0), POINTER(1), INTEGER(2), INTEGER(3));
    case SYS_poll:
        return poll(POINTER(0), SIZE(1), INTEGER(2));
    case SYS_fork:
        return fork_barely(number, words, 0);
#endif
    case SYS_clone:
        return fork_barely(number, words, SIZE(0));
    case SYS_clone3:
        return words[0] && SIZE(1) >= CLONE_ARGS_SIZE_VER0
                   ? fork_barely(number, words, ((const struct clone_args *)POINTER(0))->flags)
                   : pass(number, words);
    case SYS_execve:
        return execve(POINTER(0), POINTER(1), POINTER(2));
    case SYS_execveat:
        return execveat(INTEGER(0), POINTER(1), POINTER(2), POINTER(3), INTEGER(4));
    case SYS_exit:
        process_before_thread_exit();
        return pass(number, words);
    case SYS_exit_group:
        ending_by_exit();
        return pass(number, words);
    case SYS_prctl:
        return prctl(INTEGER(0), words[1], words[2], words[3], words[4]);
    case SYS_seccomp:
        return change(number, words, begin_seccomp(words));
    case SYS_capset:
    case SYS_landlock_restrict_self:
    case SYS_setgid:
    case SYS_setgroups:
    case SYS_setns:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setresuid:
    case SYS_setreuid:
    case SYS_setuid:
    case SYS_unshare:
        return change(number, words, process_before_change());
    case SYS_io_uring_setup: /* libuv, from 1.45 on, would take its epoll_ctl calls there */
        return attachment.allows_io_uring ? pass(number, words) : to_libc(-ENOSYS);
    case SYS_pidfd_getfd: {
        long fd = pass(number, words);
        descriptors_add_plain((int)fd, ENTRY_UNKNOWN);
        return fd;
    }
    default:
        return pass(number, words);
    }
}
/* NOLINTEND(performance-no-int-to-ptr) */

SNAG_HOOK long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    return route(number, words);
}
