#include "shim/calls/host_write.h"

#include "shim/calls/host_first.h"
#include "shim/calls/passage.h"
#include "shim/conn/line.h"
#include "shim/drive/advance.h"
#include "shim/drive/visit.h"
#include "shim/io/obstacle.h"
#include "shim/wait/readiness.h"

#include <limits.h>
#include <linux/sockios.h>

static ssize_t send_directly(struct writing *writing, const struct msghdr *message, bool *all_tried)
{
    struct call *call = &writing->call;
    int flags = call->flags | MSG_NOSIGNAL;
    ssize_t sent = -EAGAIN;
    if (call->conn->link)
        sent = from_libc(REAL(sendmsg)(call->fd, message, flags | MSG_DONTWAIT));
    *all_tried = sent == -EAGAIN;
    if (sent == -EAGAIN && (!call->conn->link || call_blocks(call))) {
        conn_leave(call->conn);
        sent = from_libc(REAL(sendmsg)(call->fd, message, flags));
        if (!conn_return(call->conn, call->serial))
            return sent;
    }
    return passage_note_sent(call->conn, sent);
}

static int await_empty_queue(struct writing *writing, const char *reason)
{
    struct conn *conn = writing->call.conn;
    obstacle_raise(conn, reason);
    int error = 0;
    while (!error && conn->link && conn->state == CONN_OPEN) {
        link_advance(conn->link);
        if (line_has_others(conn->link))
            line_hurry(conn_slot(conn));
        else if (!link_output(conn->link)->queue.bytes)
            break;
        readiness_block_writes(conn->link);
        error = call_wait(&writing->call);
    }
    return error;
}

/* What comes with the bytes cannot be queued. */
static const char *obstacle_in(const struct msghdr *message, int flags)
{
    if (message->msg_controllen)
        return "the connection carries descriptors or other ancillary data";
    if (flags & MSG_OOB)
        return "the connection carries urgent data";
    return flags & MSG_ZEROCOPY ? "the program sends with MSG_ZEROCOPY" USE_RELAY : NULL;
}

OUT_OF_LINE static ssize_t write_all(struct writing *writing, const struct msghdr *message,
                                     struct cursor *cursor)
{
    const char *obstacle = obstacle_in(message, writing->call.flags);
    ssize_t done = 0;
    ssize_t last = 0;
    bool stops = false;
    while (cursor->left_bytes && last >= 0 && !stops && passage_is_open(writing)) {
        struct passage passage = passage_await(writing, cursor->left_bytes, true);
        if (obstacle && passage.size > 0 && passage.way == THROUGH_FLOW)
            passage = (struct passage){DIRECT, await_empty_queue(writing, obstacle) ?: 1};
        last = passage.size;
        if (last < 0)
            break;
        if (passage.way == THROUGH_FLOW) {
            last = passage_through_flow(writing, cursor, (size_t)last);
        } else if (passage.way == DISCARDED) {
            cursor_skip(cursor, (size_t)last);
        } else {
            struct iovec first;
            struct msghdr rest = done ? cursor_rest(cursor, &first) : *message;
            size_t offered = done && rest.msg_iov == &first ? first.iov_len : cursor->left_bytes;
            bool all_tried;
            last = send_directly(writing, &rest, &all_tried);
            cursor_skip(cursor, last > 0 ? (size_t)last : 0);
            stops =
                last >= 0 && (size_t)last < offered && (all_tried || !call_blocks(&writing->call));
        }
        done += last > 0 ? last : 0;
    }
    return passage_end(writing, done, last);
}

HOT_PATH ssize_t host_write(struct conn *conn, int fd, const struct msghdr *message, int flags)
{
    struct cursor cursor;
    if (!cursor_open(&cursor, message, true) || !cursor.left_bytes)
        return from_libc(REAL(sendmsg)(fd, message, flags));
    size_t size = cursor.left_bytes;
    uint32_t serial = atomic_load(&conn->serial);
    if (!obstacle_in(message, flags)) {
        if (passage_is_unseen(conn, size))
            return passage_note_unseen(conn, fd, serial,
                                       from_libc(REAL(sendmsg)(fd, message, flags)));
        if (size <= FRAMED_SLICE_BYTES && conn_is_resting(conn) && conn_enter_resting(conn, fd))
            return passage_at_rest(conn, fd, message, flags, size);
    }
    if (host_first_is_due(conn))
        host_first_write(conn, fd, cursor);
    struct writing writing = {.call = {conn, fd, flags, SO_SNDTIMEO, 0, 0}};
    if (!call_enter(&writing.call))
        return from_libc(REAL(sendmsg)(fd, message, flags));
    return write_all(&writing, message, &cursor);
}

void host_write_give_up(struct conn *conn, int fd, const char *reason)
{
    struct writing writing = {.call = {conn, fd, 0, SO_SNDTIMEO, 0, 0}};
    if (!call_enter(&writing.call))
        return;
    writing.call.deadline_ns = now_ns() + DEFAULT_DRAIN_NS;
    await_empty_queue(&writing, reason);
    conn_leave(conn);
}

void host_write_count(struct conn *conn, int fd, unsigned long request, int *count)
{
    if (!conn_enter(conn, fd))
        return;
    /* The pump may have sent some since the kernel was asked. */
    if (conn->link && conn->state == CONN_OPEN) {
        const struct flow *flow = &conn->link->flow;
        uint64_t held_bytes = request == SIOCOUTQ ? flow_held_bytes(flow, conn->link->out)
                                                  : link_output(conn->link)->queue.ready_bytes;
        *count = (int)least((uint64_t)kernel_count(fd, request) + held_bytes, INT_MAX);
    }
    conn_leave(conn);
}
