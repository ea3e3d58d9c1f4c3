#include "shim/runtime/old_glibc.h"

#include <errno.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <sys/syscall.h>

int old_close_range(unsigned first, unsigned last, int flags)
{
    return (int)REAL(syscall)(SYS_close_range, first, last, flags);
}

void old_closefrom(int first)
{
    first = first < 0 ? 0 : first;
    if (old_close_range((unsigned)first, UINT_MAX, 0) != 0)
        for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
            REAL(close)((int)fd);
}

int old_epoll_pwait2(int fd, struct epoll_event *events, int capacity,
                     const struct timespec *timeout, const sigset_t *mask)
{
    return (int)REAL(syscall)(SYS_epoll_pwait2, fd, events, capacity, timeout, mask, _NSIG / 8);
}

int old_execveat(int folder, const char *path, char *const arguments[], char *const environment[],
                 int flags)
{
    return (int)REAL(syscall)(SYS_execveat, folder, path, arguments, environment, flags);
}

/* Only glibc itself can make its state fit a child. */
pid_t old__Fork(void) /* NOLINT(*-reserved-identifier,cert-dcl*) */
{
    pid_t (*own)(void) = (pid_t(*)(void))dlsym(RTLD_NEXT, "_Fork");
    errno = own ? errno : ENOSYS;
    return own ? own() : -1;
}

/* Whoever calls one has loaded librt, though perhaps only for a plug-in's use. */
#define FROM_LIBRT(name, type)                                                                     \
    int old_##name(struct type *request)                                                           \
    {                                                                                              \
        __typeof__(name) *own = dlsym(REAL(dlopen)(LIBRT_SO, RTLD_LAZY) ?: RTLD_NEXT, #name);      \
        errno = own ? errno : ENOSYS;                                                              \
        return own ? own(request) : -1;                                                            \
    }

FROM_LIBRT(aio_read, aiocb)
FROM_LIBRT(aio_read64, aiocb64)
FROM_LIBRT(aio_write, aiocb)
FROM_LIBRT(aio_write64, aiocb64)

/* Likewise, with libanl. */
int old_getaddrinfo_a(int mode, struct gaicb *list[], int count, struct sigevent *event)
{
    __typeof__(getaddrinfo_a) *own =
        dlsym(REAL(dlopen)(LIBANL_SO, RTLD_LAZY) ?: RTLD_NEXT, "getaddrinfo_a");
    errno = own ? errno : ENOSYS;
    return own ? own(mode, list, count, event) : EAI_SYSTEM;
}
