#include "shim/calls/host_read.h"

#include "shim/calls/descriptors.h"
#include "shim/calls/host_first.h"
#include "shim/conn/line.h"
#include "shim/drive/advance.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/visit.h"
#include "shim/io/backlog.h"
#include "shim/io/dial.h"
#include "shim/io/failure.h"
#include "shim/io/input.h"
#include "shim/io/lookahead.h"
#include "shim/io/obstacle.h"
#include "shim/wait/readiness.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <string.h>

/* The flow has changed, so the read must look again. No errno has this value. */
#define LOOK_AGAIN (-4096)
#define PLAIN_READ_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

struct reading {
    struct call call;
    struct msghdr *message;
    struct cursor cursor;
    size_t control_capacity;
    socklen_t name_capacity;
    bool kernel_has_more; /* more may be had at once, if the buffers have room */
};

static bool is_set(const struct reading *reading, int flag)
{
    return reading->call.flags & flag;
}

static bool discards(const struct reading *reading)
{
    return is_set(reading, MSG_TRUNC) && reading->call.conn->family != AF_UNIX;
}

static void copy_out(struct cursor *cursor, const unsigned char *data, size_t size)
{
    while (size) {
        struct iovec run = cursor_next(cursor, size);
        memcpy(run.iov_base, data, run.iov_len);
        data += run.iov_len;
        size -= run.iov_len;
    }
}

static void copy_ready(struct reading *reading, const struct queue *queue, size_t size)
{
    for (const struct segment *segment = queue->front; size; segment = segment->next) {
        size_t piece = least(size, segment->released - segment->consumed);
        if (discards(reading))
            cursor_skip(&reading->cursor, piece);
        else
            copy_out(&reading->cursor, segment->data + segment->consumed, piece);
        size -= piece;
    }
}

/* The bytes at the cursor stay there, unless a rule touches them: then the flow has them all. */
static ssize_t inspect(struct reading *reading, struct link *link, size_t size)
{
    struct cursor cursor = reading->cursor;
    struct slice slice;
    for (size_t left = size; left; left -= slice.size) {
        cursor_slice(&cursor, left, &slice);
        if (!flow_inspect(&link->flow, link->in, slice.parts, slice.size))
            continue;
        if (slice.size == size) {
            reading->cursor = cursor;
            return (ssize_t)size;
        }
        flow_keep(&link->flow, link->in, slice.parts, 0, slice.size);
    }
    return LOOK_AGAIN;
}

/* Deals with what the kernel has just put at the cursor. */
static ssize_t absorb(struct reading *reading, ssize_t got)
{
    struct conn *conn = reading->call.conn;
    struct link *link = conn->state == CONN_OPEN ? conn->link : NULL;
    if (!is_set(reading, MSG_PEEK) && conn->link)
        input_count(conn->link, got);
    else if (!is_set(reading, MSG_PEEK))
        conn_count_received(conn, got);
    if (link && got <= 0 && got != -EINTR && flow_whole_cut(&link->flow))
        return LOOK_AGAIN;
    if (link && !link->failure.broken && kernel_ends_connection(got)) {
        failure_note(link, (int)-got);
        return LOOK_AGAIN;
    }
    if (link && got == 0 && flow_sender(&link->flow, link->in) != SENDER_DONE) {
        flow_offer_end(&link->flow, link->in);
        return LOOK_AGAIN;
    }
    if (got <= 0)
        return got;

    if (!link || flow_opaque(&link->flow, link->in) >= (uint64_t)got || discards(reading)) {
        if (link && !is_set(reading, MSG_PEEK) && flow_opaque(&link->flow, link->in))
            flow_skip(&link->flow, link->in,
                      least((uint64_t)got, flow_opaque(&link->flow, link->in)));
        cursor_skip(&reading->cursor, (size_t)got);
        return got;
    }
    if (is_set(reading, MSG_PEEK))
        return LOOK_AGAIN;
    if (reading->message->msg_controllen && conn->family == AF_UNIX)
        obstacle_raise(conn, "the connection carries descriptors or credentials");
    reading->kernel_has_more = (size_t)got == reading->cursor.left_bytes;
    line_follow_writers(link, false);
    return inspect(reading, link, (size_t)got);
}

/* As recvmsg, by a call that costs the kernel less where that will do. Unlike read, it fails if the
 * number has been closed unseen and is a file's now. */
static ssize_t receive(const struct conn *conn, int fd, struct msghdr *message, int flags)
{
    if (message->msg_iovlen != 1 || !message->msg_iov || message->msg_name ||
        message->msg_controllen || (flags & ~PLAIN_READ_FLAGS) || conn->family == AF_UNIX)
        return from_libc(REAL(recvmsg)(fd, message, flags));
    message->msg_flags = 0;
    return from_libc(REAL(recv)(fd, message->msg_iov->iov_base, message->msg_iov->iov_len, flags));
}

/* Reads at most `size` bytes. */
static ssize_t call_kernel(struct reading *reading, int flags, size_t size)
{
    struct msghdr *message = reading->message;
    struct iovec first;
    struct msghdr rest = cursor_rest(&reading->cursor, &first);
    struct slice slice;
    if (size < reading->cursor.left_bytes) {
        struct cursor cursor = reading->cursor;
        cursor_slice(&cursor, size, &slice);
        rest = (struct msghdr){.msg_iov = slice.parts, .msg_iovlen = slice.count};
    }
    if (!message->msg_controllen) {
        rest.msg_control = message->msg_control;
        rest.msg_controllen = reading->control_capacity;
    }
    rest.msg_name = message->msg_name;
    rest.msg_namelen = reading->name_capacity;
    ssize_t got = receive(reading->call.conn, reading->call.fd, &rest, flags);
    if (got >= 0) {
        message->msg_controllen += rest.msg_controllen;
        message->msg_namelen = rest.msg_namelen;
        message->msg_flags |= rest.msg_flags;
    }
    return got;
}

/* TCP_INQ tells how much is left to read, and at the end of the stream, that something is. */
static void correct_count_left(struct msghdr *message, const struct stream *input)
{
    int left = (int)least(input->queue.ready_bytes, INT_MAX) ?: input->state == STREAM_ENDED;
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
         header = CMSG_NXTHDR(message, header))
        if (header->cmsg_level == IPPROTO_TCP && header->cmsg_type == TCP_CM_INQ &&
            header->cmsg_len >= CMSG_LEN(sizeof left))
            memcpy(CMSG_DATA(header), &left, sizeof left);
}

/* Borrowed bytes are read from the kernel, so each goes to one reader, whoever else is reading. */
static ssize_t serve(struct reading *reading, struct link *link)
{
    const struct queue *queue = &link_input(link)->queue;
    ssize_t size = (ssize_t)least(queue->ready_bytes, reading->cursor.left_bytes);
    uint64_t private_bytes = input_private_bytes(link);
    bool peeks = is_set(reading, MSG_PEEK);
    if (private_bytes)
        size = (ssize_t)least((uint64_t)size, peeks ? UINT64_MAX : private_bytes);
    else
        size = call_kernel(reading, reading->call.flags | MSG_DONTWAIT, (size_t)size);
    if (size <= 0) {
        if (kernel_ends_connection(size))
            failure_note(link, (int)-size);
        input_disown(link);
        return size && size != -EAGAIN && !link->failure.broken ? size : LOOK_AGAIN;
    }
    if (private_bytes || link->conn->plan.scope.is_rewritten)
        copy_ready(reading, queue, (size_t)size);
    else
        cursor_skip(&reading->cursor, (size_t)size);
    if (!peeks)
        input_consume(link, (uint64_t)size, !private_bytes);
    correct_count_left(reading->message, link_input(link));
    if (!queue->bytes)
        readiness_note_drained(link);
    reading->kernel_has_more |= queue->ready_bytes || lookahead_is_behind(link) ||
                                link->options.low_water > 1 ||
                                (!private_bytes && !readiness_owns_input(link));
    return size;
}

static ssize_t block_in_kernel(struct reading *reading, int flags)
{
    struct conn *conn = reading->call.conn;
    atomic_store(&conn->reading, true);
    conn_leave(conn);
    ssize_t got = call_kernel(reading, flags, SIZE_MAX);
    if (!conn_return(conn, reading->call.serial)) {
        reading->cursor.left_bytes = 0;
        return got;
    }
    atomic_store(&conn->reading, false);
    return absorb(reading, got);
}

static ssize_t read_ungated(struct reading *reading, struct link *link, bool may_wait)
{
    struct call *call = &reading->call;
    size_t size = reading->cursor.left_bytes;
    bool opaque = flow_opaque(&link->flow, link->in) >= size;
    int flags = opaque ? call->flags : call->flags & ~MSG_WAITALL;
    ssize_t got = -EAGAIN;
    bool waits_for_more = (flags & MSG_WAITALL) || link->options.low_water > 1;
    /* Bytes that the host will not get to see have been borrowed by now, if there are any. */
    if ((opaque || !link->lookahead.wanted_bytes) &&
        (!waits_for_more || !may_wait || !call_blocks(call)))
        got = absorb(reading, call_kernel(reading, flags | MSG_DONTWAIT, SIZE_MAX));
    if (got != -EAGAIN || !may_wait || !call_blocks(call))
        return got;
    if (!opaque && (link_expects_invention(link) || link->lookahead.wanted_bytes))
        return call_wait(call) ?: LOOK_AGAIN;
    return block_in_kernel(reading, flags);
}

/* How many bytes must be ready before a call that blocks gets any. */
static uint64_t target_of(const struct reading *reading, const struct link *link)
{
    if (is_set(reading, MSG_WAITALL))
        return is_set(reading, MSG_PEEK) ? reading->cursor.left_bytes : 1;
    return least(link->options.low_water, reading->cursor.left_bytes);
}

static ssize_t read_linked(struct reading *reading, struct link *link, bool may_wait)
{
    const struct stream *input = link_input(link);
    input_claim(link);
    /* The rest of a held head is borrowed too, since the host may not want all of it. */
    if (is_set(reading, MSG_PEEK) || discards(reading) ||
        flow_held(&link->flow, link->in).as_sent.size)
        lookahead_want(link, least(reading->cursor.left_bytes, DEFAULT_QUEUE_LIMIT_BYTES));
    if (link->lookahead.wanted_bytes || link->input.borrowed_bytes || link_is_gated(link))
        lookahead_advance(link);
    if (input->queue.waiting || input->state == STREAM_ENDING || link->conn->plan.scope.units)
        link_advance(link);
    uint64_t ready_bytes = input->queue.ready_bytes;
    if (ready_bytes && (ready_bytes >= target_of(reading, link) || input->state == STREAM_ENDED ||
                        link->failure.broken || !may_wait || !call_blocks(&reading->call)))
        return serve(reading, link);
    if (lookahead_is_behind(link))
        return LOOK_AGAIN;

    /* The kernel keeps an error behind the bytes that came before it, and a read gets no EPIPE. */
    if (link->failure.error && link->failure.error != EPIPE &&
        (flow_whole_cut(&link->flow) || !backlog_size(link)))
        return -failure_take(link);
    if (input->state == STREAM_ENDED)
        return 0;
    if (!ready_bytes && !readiness_owns_input(link))
        return read_ungated(reading, link, may_wait);
    int error = may_wait ? call_wait(&reading->call) : -EAGAIN;
    if (error == -EBADF || reading->call.conn->link != link)
        return error ?: LOOK_AGAIN;
    /* A timeout or a signal ends the wait for a target with what there is. */
    if (error && input->queue.ready_bytes)
        return serve(reading, link);
    if (error == -EAGAIN)
        readiness_note_refusal(link);
    return error ?: LOOK_AGAIN;
}

static ssize_t read_once(struct reading *reading, bool may_wait)
{
    struct conn *conn = reading->call.conn;
    struct link *link = conn->link;
    if (link && conn->state == CONN_OPEN)
        return read_linked(reading, link, may_wait);
    int refusal = link ? dial_refusal(link, -ENOTCONN) : 0;
    if (refusal == -EAGAIN)
        return call_wait(&reading->call) ?: LOOK_AGAIN;
    return refusal ?: block_in_kernel(reading, reading->call.flags | (may_wait ? 0 : MSG_DONTWAIT));
}

/* Goes on from a first result until the call is answered. Edge-triggered hosts take a short read
 * to mean that the socket is drained, so bytes that the flow holds back are made up for. */
static ssize_t finish(struct reading *reading, ssize_t got)
{
    struct conn *conn = reading->call.conn;
    bool waits_for_all = is_set(reading, MSG_WAITALL);
    ssize_t done = 0;
    for (;; got = read_once(reading, !done || waits_for_all)) {
        if (got == LOOK_AGAIN && reading->cursor.left_bytes)
            continue;
        if (got <= 0)
            break;
        done += got;
        if (!reading->cursor.left_bytes || is_set(reading, MSG_PEEK) || !conn->link ||
            reading->message->msg_controllen || !(waits_for_all || reading->kernel_has_more))
            break;
        reading->kernel_has_more = false;
        if (!link_input(conn->link)->queue.bytes && failure_is_anothers(conn->link) &&
            !kernel_count(reading->call.fd, FIONREAD))
            break;
    }
    if (done && kernel_ends_connection(got))
        link_keep_error(conn, (int)-got);
    if (conn->link)
        lookahead_want(conn->link, 0);
    if (got == -ENOTSOCK)
        descriptors_forget(conn, reading->call.fd);
    conn_leave(conn);
    return done ?: got;
}

/* False if the kernel is to answer, whatever the rules. */
static bool prepare(struct reading *reading, struct conn *conn, int fd, struct msghdr *message,
                    int flags)
{
    *reading = (struct reading){{conn, fd, flags, SO_RCVTIMEO, atomic_load(&conn->serial), 0},
                                .message = message};
    return !(flags & (MSG_OOB | MSG_ERRQUEUE)) &&
           cursor_open(&reading->cursor, message, !discards(reading)) && reading->cursor.left_bytes;
}

static bool begin(struct reading *reading, struct conn *conn, int fd, struct msghdr *message,
                  int flags)
{
    return prepare(reading, conn, fd, message, flags) && call_enter(&reading->call);
}

OUT_OF_LINE static ssize_t read_slowly(struct conn *conn, int fd, struct msghdr *message, int flags)
{
    struct reading reading;
    if (host_first_is_due(conn) && prepare(&reading, conn, fd, message, flags)) {
        int error = host_first_read(conn, fd, flags);
        if (error)
            return error;
    }
    if (!begin(&reading, conn, fd, message, flags))
        return from_libc(REAL(recvmsg)(fd, message, flags));
    reading.control_capacity = message->msg_controllen;
    reading.name_capacity = message->msg_namelen;
    message->msg_controllen = 0;
    message->msg_namelen = 0;
    message->msg_flags = 0;
    return finish(&reading, LOOK_AGAIN);
}

OUT_OF_LINE ssize_t host_read_resume(struct conn *conn, int fd, struct msghdr *message, int flags,
                                     ssize_t result)
{
    struct reading reading;
    bool began = begin(&reading, conn, fd, message, flags);
    atomic_store(&conn->reading, false);
    if (!began)
        return result;
    if (result < 0)
        message->msg_controllen = 0;
    return finish(&reading, absorb(&reading, result));
}

/* As host_read_begin_idle, for a conn that rests. */
static bool begin_resting(struct conn *conn, int flags)
{
    if ((flags & ~PLAIN_READ_FLAGS) || !conn_is_resting(conn) ||
        !atomic_load(&conn->may_read_first))
        return false;
    atomic_store(&conn->reading, true);
    if (atomic_load(&conn->edition)) /* or else a visit has just begun */
        return true;
    atomic_store(&conn->reading, false);
    return false;
}

/* A rule has touched the bytes that have just been read, so the flow has them. */
OUT_OF_LINE static ssize_t read_from_flow(struct conn *conn, int fd, struct msghdr *message,
                                          int flags, size_t got)
{
    struct reading reading;
    conn_stop_resting(conn);
    prepare(&reading, conn, fd, message, flags);
    reading.kernel_has_more = got == reading.cursor.left_bytes;
    return finish(&reading, LOOK_AGAIN);
}

HOT_PATH ssize_t host_read(struct conn *conn, int fd, struct msghdr *message, int flags)
{
    if (!begin_resting(conn, flags))
        return read_slowly(conn, fd, message, flags);
    ssize_t got = receive(conn, fd, message, flags);
    if (got == -EAGAIN && conn_is_resting(conn)) {
        atomic_store_explicit(&conn->reading, false, memory_order_release);
        return got;
    }
    if (got <= 0 || message->msg_controllen || !conn_enter_resting(conn, fd))
        return host_read_resume(conn, fd, message, flags, got);

    struct link *link = conn->link;
    atomic_store_explicit(&conn->reading, false, memory_order_release);
    input_note_read(link, (size_t)got);
    if (!flow_inspect(&link->flow, link->in, message->msg_iov, (size_t)got))
        return read_from_flow(conn, fd, message, flags, (size_t)got);
    conn_leave_resting(conn, true);
    return got;
}

void host_read_pass(struct conn *conn, int fd, ssize_t size)
{
    bool entered = conn_enter(conn, fd);
    atomic_store(&conn->reading, false);
    if (!entered)
        return;
    struct link *link = conn->state == CONN_OPEN ? conn->link : NULL;
    if (!link) {
        conn_count_received(conn, size);
    } else if (size > 0) {
        input_count(link, size);
        flow_pass_unfaulted(&link->flow, link->in, (uint64_t)size,
                            "the call that got these bytes had begun before the rule" USE_RELAY);
    }
    conn_leave(conn);
}

void host_read_count(struct conn *conn, int fd, int *count)
{
    if (host_first_is_due(conn) && host_first_read(conn, fd, MSG_DONTWAIT))
        return;
    if (!conn_enter(conn, fd))
        return;
    struct link *link = conn->state == CONN_OPEN ? conn->link : NULL;
    if (link) {
        input_claim(link);
        lookahead_want(
            link, least((uint64_t)*count + slot_put_back_bytes(link->conn), SETTLE_BUDGET_BYTES));
        lookahead_advance(link);
        lookahead_want(link, 0);
        link_advance(link);
        uint64_t ready_bytes = link_input(link)->queue.ready_bytes;
        if (ready_bytes || !flow_opaque(&link->flow, link->in) || readiness_owns_input(link))
            *count = (int)least(ready_bytes, INT_MAX);
    }
    conn_leave(conn);
}
