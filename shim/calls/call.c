#include "shim/calls/call.h"

#include "shim/drive/visit.h"

#include <limits.h>
#include <pthread.h>

bool call_enter(struct call *call)
{
    if (!conn_enter(call->conn, call->fd))
        return false;
    call->serial = atomic_load(&call->conn->serial);
    return true;
}

bool call_blocks(const struct call *call)
{
    return call->deadline_ns || (!(call->flags & MSG_DONTWAIT) && kernel_blocks(call->fd));
}

static uint64_t deadline_of(const struct call *call)
{
    struct timeval limit = {0};
    socklen_t size = sizeof limit;
    REAL(getsockopt)(call->fd, SOL_SOCKET, call->timeout_option, &limit, &size);
    uint64_t limit_ns = timespec_ns((struct timespec){limit.tv_sec, limit.tv_usec * 1000});
    return limit_ns ? now_ns() + limit_ns : NEVER;
}

/* A futex is no cancellation point, but the call that it stands in for is. No lock is held. */
static int sleep_cancellably(const _Atomic uint32_t *word, uint32_t seen, uint64_t deadline_ns)
{
    int saved_errno = errno;
    int type;
    /* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
    int result = futex_wait(word, seen, deadline_ns);
    pthread_setcanceltype(type, NULL);
    errno = saved_errno;
    return result;
}

int call_wait(struct call *call)
{
    struct conn *conn = call->conn;
    if (!call_blocks(call))
        return -EAGAIN;
    if (!call->deadline_ns)
        call->deadline_ns = deadline_of(call);

    uint32_t seen = atomic_load(&conn->wakeups);
    conn->waiters++;
    conn_leave(conn);
    int result = sleep_cancellably(&conn->wakeups, seen, call->deadline_ns);
    if (!conn_return(conn, call->serial))
        return -EBADF;
    conn->waiters -= conn->waiters > 0;
    return result == -ETIMEDOUT ? -EAGAIN : result;
}

bool cursor_open(struct cursor *cursor, const struct msghdr *message, bool needs_memory)
{
    *cursor = (struct cursor){message->msg_iov, message->msg_iovlen, 0, 0};
    if (cursor->count > IOV_MAX || (cursor->count && !cursor->parts))
        return false;
    for (size_t i = 0; i < cursor->count; i++) {
        size_t size = cursor->parts[i].iov_len;
        if (size > SSIZE_MAX - cursor->left_bytes ||
            (size && needs_memory && !cursor->parts[i].iov_base))
            return false;
        cursor->left_bytes += size;
    }
    return true;
}

struct iovec cursor_next(struct cursor *cursor, size_t size)
{
    for (; cursor->count && cursor->offset == cursor->parts->iov_len; cursor->count--) {
        cursor->parts++;
        cursor->offset = 0;
    }
    if (!cursor->count)
        return (struct iovec){NULL, 0};
    struct iovec run = {(char *)cursor->parts->iov_base + cursor->offset,
                        least(size, cursor->parts->iov_len - cursor->offset)};
    cursor->offset += run.iov_len;
    cursor->left_bytes -= run.iov_len;
    return run;
}

void cursor_skip(struct cursor *cursor, size_t size)
{
    while (size && cursor->left_bytes)
        size -= cursor_next(cursor, size).iov_len;
}

struct msghdr cursor_rest(const struct cursor *cursor, struct iovec *first)
{
    struct cursor rest = *cursor;
    *first = cursor_next(&rest, SIZE_MAX);
    if (rest.count && first->iov_base == rest.parts->iov_base)
        return (struct msghdr){.msg_iov = (struct iovec *)rest.parts, .msg_iovlen = rest.count};
    return (struct msghdr){.msg_iov = first, .msg_iovlen = 1};
}

void cursor_slice(struct cursor *cursor, size_t size, struct slice *slice)
{
    for (slice->count = slice->size = 0; slice->size < size && slice->count < SLICE_PARTS;) {
        slice->parts[slice->count] = cursor_next(cursor, size - slice->size);
        slice->size += slice->parts[slice->count++].iov_len;
    }
}
