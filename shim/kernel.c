#include "shim/kernel.h"

#include <linux/futex.h>
#include <sys/syscall.h>

unsigned kernel_events(int fd)
{
    struct pollfd entry = {fd, POLLIN | POLLRDNORM | POLLPRI | POLLOUT | POLLWRNORM | POLLRDHUP, 0};
    while (REAL(poll)(&entry, 1, 0) < 0 && errno == EINTR)
        continue;
    return (unsigned short)entry.revents;
}

int kernel_option(int fd, int level, int name)
{
    int value;
    socklen_t size = sizeof value;
    return REAL(getsockopt)(fd, level, name, &value, &size) == 0 ? value : -1;
}

int kernel_count(int fd, unsigned long request)
{
    int count;
    return REAL(ioctl)(fd, request, &count) == 0 ? count : 0;
}

bool kernel_blocks(int fd)
{
    return !(REAL(fcntl64)(fd, F_GETFL) & O_NONBLOCK);
}

bool kernel_ends_connection(ssize_t result)
{
    return result == -ECONNRESET || result == -EPIPE || result == -ETIMEDOUT ||
           result == -ENOTCONN || result == -ECONNABORTED || result == -ECONNREFUSED ||
           result == -EHOSTUNREACH || result == -ENETUNREACH;
}

int futex_wait(const _Atomic uint32_t *word, uint32_t seen, uint64_t deadline_ns)
{
    struct timespec deadline = ns_timespec(deadline_ns);
    long result =
        REAL(syscall)(SYS_futex, word, FUTEX_WAIT_BITSET, seen,
                      deadline_ns == NEVER ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    return result < 0 && errno != EAGAIN ? -errno : 0;
}

void futex_wake(const _Atomic uint32_t *word, int count)
{
    REAL(syscall)(SYS_futex, word, FUTEX_WAKE, count, NULL, NULL, 0);
}
