#include "shim/calls/host_transfer.h"

#include "shim/calls/passage.h"
#include "shim/drive/visit.h"
#include "shim/runtime/pool.h"

/* sendfile and splice have no flag that keeps them from blocking, so no lock is held. */
static ssize_t transfer_directly(struct writing *writing, const struct source *source, size_t size)
{
    struct call *call = &writing->call;
    conn_leave(call->conn);
    ssize_t sent =
        from_libc(source->is_pipe ? REAL(splice)(source->fd, source->offset, call->fd, NULL, size,
                                                 source->splice_flags)
                                  : REAL(sendfile64)(call->fd, source->fd, source->offset, size));
    writing->signalled = true;
    return conn_return(call->conn, call->serial) ? passage_note_sent(call->conn, sent) : sent;
}

static ssize_t transfer_by_copy(struct writing *writing, const struct source *source,
                                struct passage passage)
{
    size_t size = least((size_t)passage.size, POOL_BLOCK_BYTES);
    char *scratch = pool_take(size);
    if (!scratch)
        return -ENOMEM;
    ssize_t got = from_libc(source->offset ? pread64(source->fd, scratch, size, *source->offset)
                                           : REAL(read)(source->fd, scratch, size));
    if (got > 0 && source->offset)
        *source->offset += got;
    if (got > 0 && passage.way == THROUGH_FLOW) {
        struct iovec part = {scratch, (size_t)got};
        got = passage_through_flow(writing, &(struct cursor){&part, 1, 0, part.iov_len},
                                   part.iov_len);
    }
    pool_give(scratch, size);
    return got;
}

/* A read of an empty pipe would block with the conn locked. */
static int await_pipe(const struct source *source)
{
    struct pollfd entry = {source->fd, POLLIN, 0};
    bool waits = !(source->splice_flags & SPLICE_F_NONBLOCK) && kernel_blocks(source->fd);
    int ready = (int)from_libc(REAL(poll)(&entry, 1, waits ? -1 : 0));
    return ready > 0 ? 0 : ready ?: -EAGAIN;
}

OUT_OF_LINE static ssize_t transfer_all(struct conn *conn, int fd, struct source source)
{
    struct writing writing = {.call = {conn, fd, 0, SO_SNDTIMEO, 0, 0}};
    ssize_t last = source.is_pipe ? await_pipe(&source) : 0;
    if (last)
        return last;
    if (!call_enter(&writing.call))
        return -ENOTSOCK;

    ssize_t done = 0;
    for (size_t left = least(source.size, INT32_MAX); left && passage_is_open(&writing);) {
        if (source.is_pipe && !(kernel_events(source.fd) & POLLIN))
            break;
        struct passage passage = passage_await(&writing, left, false);
        last = passage.size;
        if (last > 0)
            last = passage.way == DIRECT ? transfer_directly(&writing, &source, (size_t)last)
                                         : transfer_by_copy(&writing, &source, passage);
        if (last <= 0)
            break;
        done += last;
        left -= (size_t)last;
        if (passage.way == DIRECT && last < passage.size)
            break;
    }
    return passage_end(&writing, done, last);
}

HOT_PATH ssize_t host_transfer(struct conn *conn, int fd, struct source source)
{
    uint32_t serial = atomic_load(&conn->serial);
    if (source.is_pipe || !passage_is_unseen(conn, source.size))
        return transfer_all(conn, fd, source);
    return passage_note_unseen(
        conn, fd, serial, from_libc(REAL(sendfile64)(fd, source.fd, source.offset, source.size)));
}
