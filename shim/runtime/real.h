/* The functions that the hooks stand in front of: libc's, or those of a later preload.
 *
 * The shim calls every one of these through REAL, since a plain call would reach its own hook. */
#ifndef SNAG_SHIM_RUNTIME_REAL_H
#define SNAG_SHIM_RUNTIME_REAL_H

#include "core/base/basics.h"

#include <aio.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SNAG_HOOK __attribute__((visibility("default")))

/* For a hook that must be off the stack when the real function runs: dlopen looks at who called it.
 * Put the first on the function, and the second before its `return`. */
#if __has_attribute(musttail)
#define LEAVES_NO_FRAME __attribute__((no_sanitize("thread")))
#define TAIL_CALL __attribute__((musttail))
#else
#define LEAVES_NO_FRAME __attribute__((optimize("O2"), no_sanitize("thread")))
#define TAIL_CALL
#endif

int capset(void *header, const void *sets); /* glibc has it, but no header does */
/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): only a fortified header has these */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

/* clang-format off */
#define REAL_FUNCTIONS(X)                                                                          \
    X(read) X(readv) X(preadv64v2) X(recv) X(recvfrom) X(recvmsg) X(recvmmsg)                      \
    X(write) X(writev) X(pwritev64v2) X(send) X(sendto) X(sendmsg) X(sendmmsg)                     \
    X(sendfile64) X(splice) X(vdprintf) X(fdopen) X(fflush)                                        \
    X(socket) X(socketpair) X(listen) X(accept) X(accept4) X(connect) X(shutdown)                  \
    X(getsockname) X(getpeername) X(getsockopt) X(setsockopt) X(ioctl) X(fcntl64)                  \
    X(getaddrinfo) X(gethostbyname) X(gethostbyname2) X(gethostbyname_r) X(gethostbyname2_r)       \
    X(open) X(open64) X(openat) X(openat64) X(__open_2) X(__open64_2) X(fopen) X(fopen64)          \
    X(close) X(fclose) X(dup) X(dup2) X(dup3) X(syscall)                                           \
    X(poll) X(ppoll) X(select) X(pselect)                                                          \
    X(epoll_create) X(epoll_create1) X(epoll_ctl) X(epoll_wait) X(epoll_pwait)                     \
    X(clone) X(daemon) X(_exit)                                                                    \
    X(execve) X(execvpe) X(fexecve) X(system) X(popen)                                             \
    X(posix_spawn) X(posix_spawnp) X(posix_spawn_file_actions_adddup2)                             \
    X(setuid) X(seteuid) X(setreuid) X(setresuid) X(setgid) X(setegid) X(setregid) X(setresgid)    \
    X(setgroups) X(initgroups) X(capset) X(unshare) X(setns) X(prctl)                              \
    X(sigaction) X(signal) X(sysv_signal) X(dlopen) X(dlmopen) X(prlimit64)

/* An older glibc lacks these, or has them in a library that may not be loaded yet. */
#define NEWER_FUNCTIONS(X)                                                                         \
    X(close_range) X(closefrom) X(epoll_pwait2) X(_Fork) X(execveat)                               \
    X(aio_read) X(aio_read64) X(aio_write) X(aio_write64) X(getaddrinfo_a)
/* clang-format on */

#define REAL_MEMBER(name) __typeof__(name) *(name);
extern __attribute__((visibility("hidden"))) struct real {
    REAL_FUNCTIONS(REAL_MEMBER)
    NEWER_FUNCTIONS(REAL_MEMBER)
} real;

/* Fills the table. Other libraries' constructors may call a hook before the shim's own has run. */
void real_resolve(void);

#define REAL(name) (LIKELY(real.name) ? real.name : (real_resolve(), real.name))

/* libc's own, past every preload: one that fakes time must not move the shim's clock or timers. */
extern __attribute__((visibility("hidden"))) struct libc {
    void *handle;
    REAL_MEMBER(clock_gettime)
    REAL_MEMBER(syscall)
    const char *is_single_threaded; /* never, before glibc 2.32 */
} libc;

/* Whether the process is sure to have just one thread. */
static inline bool libc_is_alone(void)
{
    return *libc.is_single_threaded;
}

/* Calls malloc, so it waits for the constructor. */
void real_find_libc(void);

/* As REAL, where the shim is known to have started: it has a conn, say. */
#define RESOLVED(name) (real.name)

#endif
