#include "shim/calls/passage.h"

#include "shim/background/pump.h"
#include "shim/background/rule_thread.h"
#include "shim/calls/descriptors.h"
#include "shim/conn/line.h"
#include "shim/drive/advance.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/visit.h"
#include "shim/io/dial.h"
#include "shim/io/failure.h"
#include "shim/io/obstacle.h"
#include "shim/io/output.h"
#include "shim/runtime/pool.h"
#include "shim/wait/readiness.h"

/* A long write unlocks the conn this often, since the pump may be waiting for it. */
#define BREATH_BYTES (256 << 10)

/* Queued bytes are reported as sent, so first make sure that they could be: an empty send fails
 * just as a real one would, also if the descriptor was closed and reused unseen. */
static int probe(struct writing *writing, struct link *link)
{
    if (writing->probed || !flow_is_shaped(&link->flow, link->out))
        return 0;
    writing->probed = true;
    ssize_t result = from_libc(REAL(send)(writing->call.fd, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL));
    if (kernel_ends_connection(result))
        failure_note(link, 0);
    return result == -EAGAIN ? 0 : (int)result;
}

static struct passage find_passage(struct writing *writing, size_t size, bool whole)
{
    struct link *link = writing->call.conn->link;
    const struct connection_slot *slot = conn_slot(writing->call.conn);
    if (!link)
        return (struct passage){DIRECT, atomic_load(&slot->owes_fin) ? -EPIPE : (ssize_t)size};
    if (link->conn->state != CONN_OPEN)
        return (struct passage){DIRECT, dial_refusal(link, -EPIPE) ?: (ssize_t)size};
    if (link->failure.error)
        return (struct passage){.size = -failure_take(link)};
    if (flow_whole_cut(&link->flow) || link->output.host_shut_down || atomic_load(&slot->is_shut))
        return (struct passage){.size = -EPIPE};
    if (link->failure.broken)
        return (struct passage){DIRECT, (ssize_t)size};
    if (flow_sender(&link->flow, link->out) != SENDER_OPEN) {
        bool peer_left = !link->output.host_closed && (readiness_of_kernel(link) & POLLHUP);
        return (struct passage){DISCARDED, peer_left ? -EPIPE : (ssize_t)size};
    }

    /* Bytes are queued for later only if there will be a thread to send them. */
    if (!writing->probed && flow_is_shaped(&link->flow, link->out)) {
        rule_thread_engage(link, true);
        if (!pump_start())
            obstacle_lack_pump(link);
    }
    line_follow_writers(link, true);
    uint64_t opaque = line_has_others(link) ? 0 : flow_opaque(&link->flow, link->out);
    if (opaque >= size || (opaque && !whole))
        return (struct passage){DIRECT, (ssize_t)least(opaque, size)};
    uint64_t room = link_room(link, link->out);
    int error = room ? probe(writing, link) : 0;
    if (error)
        return (struct passage){.size = error};
    /* Bytes that nothing delays, on a socket that nobody else has, need no place in line. */
    bool goes_at_once = flow_is_clear(&link->flow, link->out) && !conn_may_be_shared(link->conn);
    if (!room || !(goes_at_once || line_join(link))) {
        readiness_block_writes(link);
        return (struct passage){.size = -EAGAIN};
    }
    uint64_t slice = flow_is_framed(&link->flow) ? FRAMED_SLICE_BYTES : POOL_BLOCK_BYTES;
    return (struct passage){THROUGH_FLOW, (ssize_t)least(least(room, slice), size)};
}

static int breathe(struct writing *writing)
{
    struct conn *conn = writing->call.conn;
    bool wanted = lock_is_wanted(&conn->lock);
    writing->unbroken_bytes = 0;
    conn_leave(conn);
    if (wanted)
        futex_wait(&conn->serial, writing->call.serial, now_ns() + 20000);
    return conn_return(conn, writing->call.serial) ? 0 : -EBADF;
}

struct passage passage_await(struct writing *writing, size_t size, bool whole)
{
    int error = writing->unbroken_bytes >= BREATH_BYTES ? breathe(writing) : 0;
    while (!error) {
        struct passage passage = find_passage(writing, size, whole);
        if (passage.size != -EAGAIN)
            return passage;
        error = call_wait(&writing->call);
    }
    return (struct passage){.size = error};
}

ssize_t passage_note_sent(struct conn *conn, ssize_t sent)
{
    struct link *link = conn->state == CONN_OPEN ? conn->link : NULL;
    if (conn->link)
        output_count_sent(conn->link, sent);
    else
        conn_count_sent(conn, sent);
    if (link && sent > 0)
        flow_skip(&link->flow, link->out, (uint64_t)sent);
    if (link && kernel_ends_connection(sent)) {
        if (link->failure.error)
            return -failure_take(link);
        failure_note(link, 0);
    }
    return sent;
}

OUT_OF_LINE ssize_t passage_end(struct writing *writing, ssize_t done, ssize_t last)
{
    struct conn *conn = writing->call.conn;
    if (done && kernel_ends_connection(last) && last != -EPIPE)
        link_keep_error(conn, (int)-last);
    if (last == -ENOTSOCK)
        descriptors_forget(conn, writing->call.fd);
    conn_leave(conn);
    if (!done && last == -EPIPE && !(writing->call.flags & MSG_NOSIGNAL) && !writing->signalled)
        raise(SIGPIPE);
    return done ?: last;
}

bool passage_is_open(const struct writing *writing)
{
    const struct conn *conn = writing->call.conn;
    return atomic_load(&conn->serial) == writing->call.serial && conn->descriptors;
}

/* Sends at once what nothing holds back. Returns whether all the bytes have gone as they were. */
static inline bool offer(struct link *link, const struct iovec *parts, size_t count, size_t size,
                         int flags)
{
    struct flow *flow = &link->flow;
    bool may_send = !link->line.in_line;
    if (flow_inspect(flow, link->out, parts, size)) {
        size_t sent = may_send ? output_send(link, parts, count, flags & MSG_MORE) : 0;
        if (sent < size && !link->failure.broken)
            flow_keep(flow, link->out, parts, sent, size);
        return sent == size;
    }
    if (may_send && !flow_is_shaped(flow, link->out)) {
        flow_hurry(flow, link->out, NULL);
        output_send_ready(link, false);
    }
    return false;
}

/* Follows offers that began at `position`. Returns `size`, or the error with which the kernel has
 * just refused all of those bytes. */
OUT_OF_LINE static ssize_t conclude_offers(struct link *link, uint64_t position, size_t size)
{
    if (pool_is_low())
        obstacle_raise(link->conn, "out of memory");
    if (link->line.in_line || link_output(link)->queue.bytes)
        link_advance(link);
    bool is_refused =
        link->failure.broken && link->failure.error && link->line.sent_position == position;
    return is_refused ? -failure_take(link) : (ssize_t)size;
}

ssize_t passage_through_flow(struct writing *writing, struct cursor *cursor, size_t size)
{
    struct link *link = writing->call.conn->link;
    uint64_t position = link->line.sent_position;
    struct slice slice;
    writing->unbroken_bytes += size;
    for (size_t left = size; left; left -= slice.size) {
        cursor_slice(cursor, left, &slice);
        offer(link, slice.parts, slice.count, slice.size, writing->call.flags);
    }
    return conclude_offers(link, position, size);
}

ssize_t passage_note_unseen(struct conn *conn, int fd, uint32_t serial, ssize_t sent)
{
    if (sent > 0 && conn_enter_resting(conn, fd)) {
        if (atomic_load(&conn->serial) == serial)
            passage_note_sent(conn, sent);
        conn_leave_resting(conn, true);
        return sent;
    }
    struct writing writing = {.call = {.conn = conn, .fd = fd}, .signalled = true};
    if (sent == -EAGAIN || !call_enter(&writing.call))
        return sent;
    return passage_end(&writing, 0,
                       writing.call.serial == serial ? passage_note_sent(conn, sent) : sent);
}

ssize_t passage_at_rest(struct conn *conn, int fd, const struct msghdr *message, int flags,
                        size_t size)
{
    struct link *link = conn->link;
    uint64_t position = link->line.sent_position;
    bool has_passed = offer(link, message->msg_iov, message->msg_iovlen, size, flags);
    ssize_t result = has_passed ? (ssize_t)size : conclude_offers(link, position, size);
    if (result < 0)
        return passage_end(&(struct writing){.call = {conn, fd, .flags = flags}}, 0, result);
    conn_leave_resting(conn, has_passed);
    return result;
}
