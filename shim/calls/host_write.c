#include "shim/calls/host_write.h"

#include "shim/background/pump.h"
#include "shim/background/rule_thread.h"
#include "shim/calls/descriptors.h"
#include "shim/conn/line.h"
#include "shim/drive/advance.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/visit.h"
#include "shim/io/dial.h"
#include "shim/io/failure.h"
#include "shim/io/input.h"
#include "shim/io/lookahead.h"
#include "shim/io/obstacle.h"
#include "shim/io/output.h"
#include "shim/runtime/pool.h"
#include "shim/wait/readiness.h"

#include <limits.h>
#include <linux/sockios.h>

/* Once a protocol's layer has seen a head, it may let the rest of a large write go uncopied. */
#define FRAMED_SLICE_BYTES 16384
/* A long write unlocks the conn this often, since the pump may be waiting for it. */
#define BREATH_BYTES (256 << 10)

struct writing {
    struct call call;
    bool probed;
    bool signalled; /* the kernel has sent the SIGPIPE */
    size_t unbroken_bytes;
};

/* How the next bytes may go. */
struct passage {
    enum { DIRECT, THROUGH_FLOW, DISCARDED } way;
    ssize_t size; /* or a negative errno */
};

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

/* `whole`: the bytes can go directly only if they all can. */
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

static struct passage await_passage(struct writing *writing, size_t size, bool whole)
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

/* Accounts for what the kernel took directly. */
static ssize_t note_sent(struct conn *conn, ssize_t sent)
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

OUT_OF_LINE static ssize_t end(struct writing *writing, ssize_t done, ssize_t last)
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

static bool is_open_still(const struct writing *writing)
{
    const struct conn *conn = writing->call.conn;
    return atomic_load(&conn->serial) == writing->call.serial && conn->descriptors;
}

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
    return note_sent(call->conn, sent);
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

static ssize_t pass_through_flow(struct writing *writing, struct cursor *cursor, size_t size)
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
    return flags & MSG_ZEROCOPY ? "the program sends with MSG_ZEROCOPY" : NULL;
}

OUT_OF_LINE static ssize_t write_all(struct writing *writing, const struct msghdr *message,
                                     struct cursor *cursor)
{
    const char *obstacle = obstacle_in(message, writing->call.flags);
    ssize_t done = 0;
    ssize_t last = 0;
    bool stops = false;
    while (cursor->left_bytes && last >= 0 && !stops && is_open_still(writing)) {
        struct passage passage = await_passage(writing, cursor->left_bytes, true);
        if (obstacle && passage.size > 0 && passage.way == THROUGH_FLOW)
            passage = (struct passage){DIRECT, await_empty_queue(writing, obstacle) ?: 1};
        last = passage.size;
        if (last < 0)
            break;
        if (passage.way == THROUGH_FLOW) {
            last = pass_through_flow(writing, cursor, (size_t)last);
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
    return end(writing, done, last);
}

/* Whether the conn rests, and its flow need not see that many bytes. They then go by the host's own
 * call, with no lock held, and `note_unseen` follows. */
static inline bool may_go_unseen(const struct conn *conn, size_t size)
{
    return conn_is_resting(conn) && size <= atomic_load(&conn->opaque_bytes);
}

static ssize_t note_unseen(struct conn *conn, int fd, uint32_t serial, ssize_t sent)
{
    if (sent > 0 && conn_enter_resting(conn, fd)) {
        if (atomic_load(&conn->serial) == serial)
            note_sent(conn, sent);
        conn_leave_resting(conn, true);
        return sent;
    }
    struct writing writing = {.call = {.conn = conn, .fd = fd}, .signalled = true};
    if (sent == -EAGAIN || !call_enter(&writing.call))
        return sent;
    return end(&writing, 0, writing.call.serial == serial ? note_sent(conn, sent) : sent);
}

/* With a resting conn entered. */
static inline ssize_t write_inspected(struct conn *conn, int fd, const struct msghdr *message,
                                      int flags, size_t size)
{
    struct link *link = conn->link;
    uint64_t position = link->line.sent_position;
    bool has_passed = offer(link, message->msg_iov, message->msg_iovlen, size, flags);
    ssize_t result = has_passed ? (ssize_t)size : conclude_offers(link, position, size);
    if (result < 0)
        return end(&(struct writing){.call = {conn, fd, .flags = flags}}, 0, result);
    conn_leave_resting(conn, has_passed);
    return result;
}

HOT_PATH ssize_t host_write(struct conn *conn, int fd, const struct msghdr *message, int flags)
{
    struct cursor cursor;
    if (!cursor_open(&cursor, message, true) || !cursor.left_bytes)
        return from_libc(REAL(sendmsg)(fd, message, flags));
    size_t size = cursor.left_bytes;
    uint32_t serial = atomic_load(&conn->serial);
    if (!obstacle_in(message, flags)) {
        if (may_go_unseen(conn, size))
            return note_unseen(conn, fd, serial, from_libc(REAL(sendmsg)(fd, message, flags)));
        if (size <= FRAMED_SLICE_BYTES && conn_is_resting(conn) && conn_enter_resting(conn, fd))
            return write_inspected(conn, fd, message, flags, size);
    }
    struct writing writing = {.call = {conn, fd, flags, SO_SNDTIMEO, 0, 0}};
    if (!call_enter(&writing.call))
        return from_libc(REAL(sendmsg)(fd, message, flags));
    return write_all(&writing, message, &cursor);
}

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
    return conn_return(call->conn, call->serial) ? note_sent(call->conn, sent) : sent;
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
        got = pass_through_flow(writing, &(struct cursor){&part, 1, 0, part.iov_len}, part.iov_len);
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
    for (size_t left = least(source.size, INT32_MAX); left && is_open_still(&writing);) {
        if (source.is_pipe && !(kernel_events(source.fd) & POLLIN))
            break;
        struct passage passage = await_passage(&writing, left, false);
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
    return end(&writing, done, last);
}

HOT_PATH ssize_t host_write_transfer(struct conn *conn, int fd, struct source source)
{
    uint32_t serial = atomic_load(&conn->serial);
    if (source.is_pipe || !may_go_unseen(conn, source.size))
        return transfer_all(conn, fd, source);
    return note_unseen(conn, fd, serial,
                       from_libc(REAL(sendfile64)(fd, source.fd, source.offset, source.size)));
}

/* What has arrived can still be read when it is due, and the end comes straight after it. */
static void shut_input(struct link *link, int fd)
{
    REAL(shutdown)(fd, SHUT_RD);
    if (!link_is_gated(link))
        return;
    readiness_doubt(link);
    input_claim(link);
    lookahead_advance(link);
    link_advance(link);
    if (flow_is_hung(&link->flow, link->in))
        flow_cut(&link->flow, CUT_HALF_CLOSE, link->in);
    else if (!link_input(link)->queue.waiting)
        flow_hurry(&link->flow, link->in, NULL);
}

int host_write_shut_down(struct conn *conn, int fd, int how)
{
    if ((unsigned)how > SHUT_RDWR || !conn_enter(conn, fd))
        return (int)from_libc(REAL(shutdown)(fd, how));
    struct link *link = conn->link;
    int result = 0;
    if (!link || conn->state != CONN_OPEN || link->failure.broken) {
        result = (int)from_libc(REAL(shutdown)(fd, how));
    } else if (flow_whole_cut(&link->flow) == CUT_RESET) {
        result = -ENOTCONN;
    } else {
        if (how != SHUT_WR)
            shut_input(link, fd);
        if (how != SHUT_RD)
            output_shut_down(link);
    }
    conn_leave(conn);
    return result;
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
