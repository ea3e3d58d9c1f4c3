/* The calls that close and duplicate descriptors. */
#include "shim/calls/descriptors.h"
#include "shim/calls/host_close.h"

#include <limits.h>

SNAG_HOOK int close(int fd)
{
    if (descriptors_is_own(fd))
        return (int)to_libc(-EBADF);
    return host_close(fd, true) ? 0 : REAL(close)(fd);
}

SNAG_HOOK int close_range(unsigned first, unsigned last, int flags)
{
    /* The first call closes nothing, and tells whether the kernel would take the others. */
    if ((flags & CLOSE_RANGE_CLOEXEC) || first > last || !attachment_is_mine() ||
        REAL(close_range)(UINT_MAX, UINT_MAX, flags) != 0)
        return REAL(close_range)(first, last, flags);

    for (unsigned fd = first; fd <= last && fd < (unsigned)table_end(); fd++)
        if (!table_get((int)fd, ENTRY_OWN))
            host_close((int)fd, true);
    guard_exclude();
    for (unsigned fd = first; fd <= last && fd < (unsigned)table_end(); fd++)
        if (table_get((int)fd, ENTRY_OWN)) {
            if (first < fd)
                REAL(close_range)(first, fd - 1, flags);
            first = fd + 1;
        }
    if (first <= last)
        REAL(close_range)(first, last, flags);
    guard_admit();
    return 0;
}

SNAG_HOOK void closefrom(int first)
{
    if (!attachment.started || close_range(first < 0 ? 0 : (unsigned)first, UINT_MAX, 0) != 0)
        REAL(closefrom)(first);
}

static bool is_open(int fd)
{
    int saved_errno = errno;
    bool open = REAL(fcntl64)(fd, F_GETFD) >= 0;
    errno = saved_errno;
    return open;
}

static void make_way(int original, int fd)
{
    uintptr_t entry = table_entry(fd);
    if (original != fd && (entry & ENTRY_KIND_MASK) != ENTRY_PLAIN && entry != ENTRY_UNKNOWN &&
        is_open(original))
        host_close_vacate(fd);
}

static int duplicated(int fd, int original)
{
    if (fd >= 0)
        descriptors_add_duplicate(fd, original);
    return fd;
}

SNAG_HOOK int dup(int original)
{
    return duplicated(REAL(dup)(original), original);
}

SNAG_HOOK int dup2(int original, int fd)
{
    make_way(original, fd);
    return duplicated(REAL(dup2)(original, fd), original);
}

SNAG_HOOK int dup3(int original, int fd, int flags)
{
    if (!(flags & ~O_CLOEXEC))
        make_way(original, fd);
    return duplicated(REAL(dup3)(original, fd, flags), original);
}

static int control_file(int fd, int command, void *argument)
{
    /* Hosts find their open descriptors this way, to close them or to pass them on. */
    if (command <= F_SETFD && descriptors_is_own(fd))
        return (int)to_libc(-EBADF);
    int result = REAL(fcntl64)(fd, command, argument);
    if (!result && command == F_SETFL && ((uintptr_t)argument & O_ASYNC))
        descriptors_mark_unusual(fd);
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? duplicated(result, fd) : result;
}

SNAG_HOOK int fcntl64(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return control_file(fd, command, argument);
}

#if __WORDSIZE == 64 /* elsewhere, its locks have another layout */
SNAG_HOOK int fcntl(int fd, int command, ...) __attribute__((alias("fcntl64")));
#endif
