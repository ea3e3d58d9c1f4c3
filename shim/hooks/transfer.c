/* sendfile and splice, which move bytes that the host never sees. */
#include "shim/calls/discover.h"
#include "shim/calls/host_read.h"
#include "shim/calls/host_transfer.h"
#include "shim/calls/host_write.h"

#include <limits.h>

OUT_OF_LINE static ssize_t send_file(struct conn *conn, int fd, int file, off64_t *offset,
                                     size_t size)
{
    ssize_t sent = host_transfer(conn, fd, (struct source){file, offset, size, false, 0});
    return sent == -ENOTSOCK ? REAL(sendfile64)(fd, file, offset, size) : to_libc(sent);
}

SNAG_HOOK ssize_t sendfile64(int fd, int file, off64_t *offset, size_t size)
{
    struct conn *conn = conn_current(fd, false);
    if (!conn || !size)
        return REAL(sendfile64)(fd, file, offset, size);
    if (host_write_is_direct(conn))
        return conn_count_sent(conn, RESOLVED(sendfile64)(fd, file, offset, size));
    return send_file(conn, fd, file, offset, size);
}

SNAG_HOOK ssize_t sendfile(int fd, int file, off_t *offset, size_t size)
{
    if (sizeof(off_t) == sizeof(off64_t))
        return sendfile64(fd, file, (off64_t *)offset, size);
    off64_t position = offset ? *offset : 0;
    ssize_t sent = sendfile64(fd, file, offset ? &position : NULL, size);
    if (offset)
        *offset = (off_t)position;
    return sent;
}

static bool is_pipe(int fd)
{
    struct stat status;
    return kernel_stat(fd, "", &status) && S_ISFIFO(status.st_mode);
}

/* A pipe that polls writable takes PIPE_BUF bytes whole, so none is read that cannot be passed
 * on. */
OUT_OF_LINE static ssize_t splice_in(struct conn *conn, int fd, int pipe, size_t size,
                                     unsigned flags)
{
    bool waits = !(flags & SPLICE_F_NONBLOCK) && kernel_blocks(pipe);
    ssize_t done = 0;
    ssize_t got = 0;
    while ((size_t)done < size) {
        struct pollfd entry = {pipe, POLLOUT, 0};
        got = from_libc(REAL(poll)(&entry, 1, waits && !done ? -1 : 0)) ?: -EAGAIN;
        if (got < 0)
            break;
        char buffer[PIPE_BUF];
        struct iovec part = {buffer, least(sizeof buffer, size - (size_t)done)};
        struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
        /* An error must wait for the next call, if this one has bytes to report. */
        int count = 1;
        if (done && (REAL(ioctl)(fd, FIONREAD, &count), host_read_count(conn, fd, &count), !count))
            break;
        got = host_read(conn, fd, &message, done ? MSG_DONTWAIT : 0);
        if (got <= 0 || (got = from_libc(REAL(write)(pipe, buffer, (size_t)got))) < 0)
            break;
        done += got;
    }
    return done ?: got;
}

SNAG_HOOK ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t size,
                         unsigned flags)
{
    struct conn *source = conn_current(from, false);
    struct conn *sink = conn_current(to, false);
    bool reads_idly = source && host_read_begin_idle(source);
    ssize_t moved = -ENOTSOCK;
    if (size && !from_offset && !to_offset) {
        if (source && !reads_idly && is_pipe(to))
            moved = splice_in(source, from, to, size, flags);
        else if (sink && !source && !host_write_is_direct(sink) && is_pipe(from))
            moved = host_transfer(sink, to, (struct source){from, NULL, size, true, flags});
    }
    if (moved != -ENOTSOCK)
        return to_libc(moved);
    moved = REAL(splice)(from, from_offset, to, to_offset, size, flags);
    if (reads_idly && !host_read_end_idle(source, moved, 0))
        host_read_pass(source, from, moved);
    return sink ? conn_count_sent(sink, moved) : moved;
}
