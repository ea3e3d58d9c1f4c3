/* The write-like calls. */
#include "shim/calls/descriptors.h"
#include "shim/calls/discover.h"
#include "shim/calls/host_dial.h"
#include "shim/calls/host_lookup.h"
#include "shim/calls/host_write.h"
#include "shim/drive/sweep.h"

#include <limits.h>

OUT_OF_LINE static ssize_t send_buffer(struct conn *conn, int fd, const void *data, size_t size,
                                       int flags)
{
    struct iovec part = {(void *)data, size};
    return to_libc(
        host_write(conn, fd, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, flags));
}

OUT_OF_LINE static ssize_t write_parts(struct conn *conn, int fd, const struct iovec *parts,
                                       int count, int flags)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    ssize_t sent =
        count > 0 && count <= IOV_MAX ? host_write(conn, fd, &message, flags) : -ENOTSOCK;
    /* The number may have been closed unseen, and be a file's by now. */
    return sent == -ENOTSOCK ? REAL(writev)(fd, parts, count) : to_libc(sent);
}

SNAG_HOOK ssize_t write(int fd, const void *data, size_t size)
{
    struct conn *conn = conn_current(fd, false);
    if (!conn || !size)
        return REAL(write)(fd, data, size);
    if (host_write_is_direct(conn))
        return conn_count_sent(conn, REAL(write)(fd, data, size));
    return write_parts(conn, fd, &(struct iovec){(void *)data, size}, 1, 0);
}

SNAG_HOOK ssize_t writev(int fd, const struct iovec *parts, int count)
{
    struct conn *conn = conn_current(fd, false);
    if (!conn)
        return REAL(writev)(fd, parts, count);
    if (host_write_is_direct(conn))
        return conn_count_sent(conn, REAL(writev)(fd, parts, count));
    return write_parts(conn, fd, parts, count, 0);
}

SNAG_HOOK ssize_t pwritev64v2(int fd, const struct iovec *parts, int count, off64_t offset,
                              int flags)
{
    struct conn *conn = offset == -1 ? conn_current(fd, false) : NULL;
    if (!conn)
        return REAL(pwritev64v2)(fd, parts, count, offset, flags);
    if (host_write_is_direct(conn))
        return conn_count_sent(conn, REAL(pwritev64v2)(fd, parts, count, offset, flags));
    return write_parts(conn, fd, parts, count, flags & RWF_NOWAIT ? MSG_DONTWAIT : 0);
}

SNAG_HOOK ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    return pwritev64v2(fd, parts, count, offset, flags);
}

SNAG_HOOK ssize_t send(int fd, const void *data, size_t size, int flags)
{
    struct conn *conn = conn_current(fd, true);
    if (!conn)
        return REAL(send)(fd, data, size, flags);
    if (host_write_is_direct(conn))
        return conn_count_sent(conn, REAL(send)(fd, data, size, flags));
    return send_buffer(conn, fd, data, size, flags);
}

/* A send with MSG_FASTOPEN dials. Returns the flags to send with then, or -1 with errno. */
OUT_OF_LINE static int dial_first(struct conn *conn, int fd, const void *address, socklen_t size,
                                  int flags)
{
    struct socket_address target;
    if (!ends_copy(&target, address, size))
        return flags;
    sweep_find_daemon();
    int result = (int)to_libc(host_dial_for_send(conn, fd, &target, flags));
    return result < 0 ? -1 : flags & ~(result ? MSG_FASTOPEN : 0);
}

SNAG_HOOK ssize_t sendto(int fd, const void *data, size_t size, int flags,
                         __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    struct conn *conn = conn_current(fd, true);
    if (!conn && address.__sockaddr__)
        host_lookup_note_target(address.__sockaddr__, address_size);
    if (!conn)
        return REAL(sendto)(fd, data, size, flags, address, address_size);
    if ((flags & MSG_FASTOPEN) &&
        (flags = dial_first(conn, fd, address.__sockaddr__, address_size, flags)) == -1)
        return -1;
    if (host_write_is_direct(conn))
        return conn_count_sent(conn, REAL(sendto)(fd, data, size, flags, address, address_size));
    struct iovec part = {(void *)data, size};
    struct msghdr message = {(void *)address.__sockaddr__, address_size, .msg_iov = &part,
                             .msg_iovlen = 1};
    return to_libc(host_write(conn, fd, &message, flags));
}

OUT_OF_LINE static ssize_t send_any(int fd, const struct msghdr *message, int flags)
{
    if (message && message->msg_control)
        descriptors_share_sent(message);
    struct conn *conn = conn_current(fd, true);
    if (!conn || !message)
        return REAL(sendmsg)(fd, message, flags);
    if ((flags & MSG_FASTOPEN) &&
        (flags = dial_first(conn, fd, message->msg_name, message->msg_namelen, flags)) == -1)
        return -1;
    if (host_write_is_direct(conn))
        return conn_count_sent(conn, REAL(sendmsg)(fd, message, flags));
    return to_libc(host_write(conn, fd, message, flags));
}

SNAG_HOOK ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    struct conn *conn = table_get(fd, ENTRY_CONN);
    if (conn && conn_is_idle(conn) && host_write_is_direct(conn) && message &&
        !message->msg_control)
        return conn_count_sent(conn, RESOLVED(sendmsg)(fd, message, flags));
    return send_any(fd, message, flags);
}

SNAG_HOOK int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    struct conn *conn = conn_current(fd, true);
    if (!conn || !messages || (host_write_is_direct(conn) && !(flags & MSG_FASTOPEN))) {
        for (unsigned i = 0; messages && i < least(count, IOV_MAX); i++)
            if (messages[i].msg_hdr.msg_control)
                descriptors_share_sent(&messages[i].msg_hdr);
        int sent = REAL(sendmmsg)(fd, messages, count, flags);
        for (int i = 0; conn && messages && i < sent; i++)
            conn_count_sent(conn, messages[i].msg_len);
        return sent;
    }
    unsigned done = 0;
    while (done < least(count, IOV_MAX)) {
        struct cursor cursor;
        ssize_t sent = sendmsg(fd, &messages[done].msg_hdr, flags);
        if (sent < 0)
            return done ? (int)done : -1;
        messages[done].msg_len = (unsigned)sent;
        if (cursor_open(&cursor, &messages[done++].msg_hdr, true) &&
            (size_t)sent < cursor.left_bytes)
            break;
    }
    return (int)done;
}
