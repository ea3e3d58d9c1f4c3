/* The read-like calls. */
#include "shim/calls/descriptors.h"
#include "shim/calls/discover.h"
#include "shim/calls/host_read.h"

#include <limits.h>

void __chk_fail(void) __attribute__((noreturn)); /* NOLINT: glibc's own name */

#define NOT_CALLED (-4096)

/* `result` is what the idle path's real call gave, or NOT_CALLED. */
OUT_OF_LINE static ssize_t read_message(struct conn *conn, int fd, struct msghdr *message,
                                        int flags, ssize_t result)
{
    return to_libc(result == NOT_CALLED
                       ? host_read(conn, fd, message, flags)
                       : host_read_resume(conn, fd, message, flags, from_libc(result)));
}

OUT_OF_LINE static ssize_t read_buffer(struct conn *conn, int fd, void *data, size_t size,
                                       int flags, ssize_t result)
{
    struct iovec part = {data, size};
    return read_message(conn, fd, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, flags,
                        result);
}

/* The number may have been closed unseen, and be a file's by now. */
static bool was_no_socket(ssize_t result)
{
    return result < 0 && errno == ENOTSOCK;
}

OUT_OF_LINE static ssize_t read_any(struct conn *conn, int fd, void *data, size_t size, ssize_t got)
{
    got = read_buffer(conn, fd, data, size, 0, got);
    return was_no_socket(got) ? REAL(read)(fd, data, size) : got;
}

SNAG_HOOK ssize_t read(int fd, void *data, size_t size)
{
    struct conn *conn = conn_current(fd, false);
    if (!conn || !size)
        return REAL(read)(fd, data, size);
    ssize_t got = NOT_CALLED;
    if (host_read_begin_idle(conn) &&
        host_read_end_idle(conn, got = RESOLVED(read)(fd, data, size), 0))
        return got;
    return read_any(conn, fd, data, size, got);
}

OUT_OF_LINE static ssize_t read_parts(struct conn *conn, int fd, const struct iovec *parts,
                                      int count, int flags, ssize_t got)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    got = read_message(conn, fd, &message, flags, got);
    return was_no_socket(got) ? REAL(readv)(fd, parts, count) : got;
}

SNAG_HOOK ssize_t readv(int fd, const struct iovec *parts, int count)
{
    struct conn *conn = conn_current(fd, false);
    if (!conn || count <= 0 || count > IOV_MAX)
        return REAL(readv)(fd, parts, count);
    ssize_t got = NOT_CALLED;
    if (host_read_begin_idle(conn) &&
        host_read_end_idle(conn, got = RESOLVED(readv)(fd, parts, count), 0))
        return got;
    return read_parts(conn, fd, parts, count, 0, got);
}

SNAG_HOOK ssize_t preadv64v2(int fd, const struct iovec *parts, int count, off64_t offset,
                             int flags)
{
    struct conn *conn = offset == -1 ? conn_current(fd, false) : NULL;
    if (!conn || count <= 0 || count > IOV_MAX)
        return REAL(preadv64v2)(fd, parts, count, offset, flags);
    ssize_t got = NOT_CALLED;
    if (host_read_begin_idle(conn) &&
        host_read_end_idle(conn, got = RESOLVED(preadv64v2)(fd, parts, count, offset, flags), 0))
        return got;
    return read_parts(conn, fd, parts, count, flags & RWF_NOWAIT ? MSG_DONTWAIT : 0, got);
}

SNAG_HOOK ssize_t preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    return preadv64v2(fd, parts, count, offset, flags);
}

SNAG_HOOK ssize_t recv(int fd, void *data, size_t size, int flags)
{
    struct conn *conn = conn_current(fd, true);
    if (!conn)
        return REAL(recv)(fd, data, size, flags);
    ssize_t got = NOT_CALLED;
    if (host_read_begin_idle(conn) &&
        host_read_end_idle(conn, got = RESOLVED(recv)(fd, data, size, flags), flags))
        return got;
    return read_buffer(conn, fd, data, size, flags, got);
}

SNAG_HOOK ssize_t recvfrom(int fd, void *data, size_t size, int flags, __SOCKADDR_ARG address,
                           socklen_t *address_size)
{
    struct conn *conn = conn_current(fd, true);
    if (!conn || (address.__sockaddr__ && !address_size))
        return REAL(recvfrom)(fd, data, size, flags, address, address_size);
    ssize_t got = NOT_CALLED;
    if (host_read_begin_idle(conn) &&
        host_read_end_idle(
            conn, got = RESOLVED(recvfrom)(fd, data, size, flags, address, address_size), flags))
        return got;

    struct iovec part = {data, size};
    struct msghdr message = {address.__sockaddr__, address.__sockaddr__ ? *address_size : 0,
                             .msg_iov = &part, .msg_iovlen = 1};
    got = read_message(conn, fd, &message, flags, got);
    if (got >= 0 && address.__sockaddr__)
        *address_size = message.msg_namelen;
    return got;
}

/* A call that fails leaves the header as it was, and hosts use it again. */
OUT_OF_LINE static ssize_t read_into_copy(struct conn *conn, int fd, struct msghdr *message,
                                          int flags, ssize_t got)
{
    struct msghdr copy = *message;
    got = read_message(conn, fd, &copy, flags, got);
    if (got >= 0)
        *message = copy;
    return got;
}

SNAG_HOOK ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    struct conn *conn = conn_current(fd, true);
    ssize_t got = NOT_CALLED;
    if (!conn || !message)
        got = REAL(recvmsg)(fd, message, flags);
    else if (!host_read_begin_idle(conn) ||
             !host_read_end_idle(conn, got = RESOLVED(recvmsg)(fd, message, flags), flags))
        got = read_into_copy(conn, fd, message, flags, got);
    if (got >= 0 && message && message->msg_controllen)
        descriptors_add_received(message);
    return got;
}

/* Bytes that come under a rule which was added during the call pass, and are reported. */
static int read_batch_idly(struct conn *conn, int fd, struct mmsghdr *messages, unsigned count,
                           int flags, struct timespec *timeout)
{
    int got = REAL(recvmmsg)(fd, messages, count, flags, timeout);
    ssize_t size = 0;
    for (int i = 0; messages && i < got; i++) {
        descriptors_add_received(&messages[i].msg_hdr);
        size += messages[i].msg_len;
    }
    if (conn && messages && count && !host_read_end_idle(conn, size, flags))
        host_read_pass(conn, fd, flags & MSG_PEEK ? 0 : size);
    return got;
}

SNAG_HOOK int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                       struct timespec *timeout)
{
    struct conn *conn = conn_current(fd, true);
    if (!conn || !messages || !count || host_read_begin_idle(conn))
        return read_batch_idly(conn, fd, messages, count, flags, timeout);
    /* As in the kernel, the timeout is looked at only between messages. */
    uint64_t deadline_ns = timeout ? now_ns() + timespec_ns(*timeout) : NEVER;
    unsigned done = 0;
    do {
        int waits = done && (flags & MSG_WAITFORONE) ? MSG_DONTWAIT : 0;
        ssize_t got = recvmsg(fd, &messages[done].msg_hdr, (flags & ~MSG_WAITFORONE) | waits);
        if (got < 0)
            return done ? (int)done : -1;
        messages[done++].msg_len = (unsigned)got;
    } while (done < least(count, IOV_MAX) && now_ns() < deadline_ns);
    return (int)done;
}

/* What _FORTIFY_SOURCE turns the calls into. NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */

SNAG_HOOK ssize_t __read_chk(int fd, void *data, size_t size, size_t capacity)
{
    if (size > capacity)
        __chk_fail();
    return read(fd, data, size);
}

SNAG_HOOK ssize_t __recv_chk(int fd, void *data, size_t size, size_t capacity, int flags)
{
    if (size > capacity)
        __chk_fail();
    return recv(fd, data, size, flags);
}

SNAG_HOOK ssize_t __recvfrom_chk(int fd, void *data, size_t size, size_t capacity, int flags,
                                 __SOCKADDR_ARG address, socklen_t *address_size)
{
    if (size > capacity)
        __chk_fail();
    return recvfrom(fd, data, size, flags, address, address_size);
}

/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
