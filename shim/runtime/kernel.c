#include "shim/runtime/kernel.h"

#include <linux/futex.h>
#include <sys/syscall.h>

_Atomic uint64_t clock_shift_ns;

unsigned kernel_events(int fd)
{
    struct pollfd entry = {fd, POLLIN | POLLRDNORM | POLLPRI | POLLOUT | POLLWRNORM | POLLRDHUP, 0};
    while (libc.syscall(SYS_ppoll, &entry, 1, &(struct timespec){0}, NULL, 0) < 0 && errno == EINTR)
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

uint64_t kernel_cookie(int fd)
{
    uint64_t cookie = 0;
    REAL(getsockopt)(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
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

OUT_OF_LINE int futex_wait(const _Atomic uint32_t *word, uint32_t seen, uint64_t deadline_ns)
{
    struct timespec deadline = unshifted(deadline_ns);
    long result =
        libc.syscall(SYS_futex, word, FUTEX_WAIT_BITSET, seen,
                     deadline_ns == NEVER ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    return result < 0 && errno != EAGAIN ? -errno : 0;
}

OUT_OF_LINE void futex_wake(const _Atomic uint32_t *word, int count)
{
    libc.syscall(SYS_futex, word, FUTEX_WAKE, count, NULL, NULL, 0);
}

void kernel_nap(uint64_t duration_ns)
{
    static const _Atomic uint32_t never_changes;
    futex_wait(&never_changes, 0, now_ns() + duration_ns);
}

int32_t kernel_thread_id(void)
{
    return (int32_t)libc.syscall(SYS_gettid);
}

bool kernel_stat(int folder, const char *path, struct stat *status)
{
    return libc.syscall(SYS_newfstatat, folder, path, status,
                        folder == AT_FDCWD ? 0 : AT_EMPTY_PATH) == 0;
}

void kernel_read_text(const char *path, char *text, size_t capacity)
{
    long fd = libc.syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long size = fd < 0 ? 0 : libc.syscall(SYS_read, fd, text, capacity - 1);
    if (fd >= 0)
        libc.syscall(SYS_close, fd);
    text[size > 0 ? size : 0] = '\0';
}
