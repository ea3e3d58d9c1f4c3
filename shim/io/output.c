#include "shim/io/output.h"

#include "core/stream/closing.h"
#include "shim/conn/line.h"
#include "shim/conn/slot.h"
#include "shim/io/failure.h"
#include "shim/io/input.h"
#include "shim/runtime/sandbox.h"
#include "shim/wait/readiness.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>

/* Nagle's algorithm and TCP_CORK would hold and merge what is due now. Setting TCP_NODELAY pushes
 * past both. */
static void push(int fd)
{
    if (!kernel_count(fd, SIOCOUTQNSD))
        return;
    int own = kernel_option(fd, IPPROTO_TCP, TCP_NODELAY);
    REAL(setsockopt)(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (!own)
        REAL(setsockopt)(fd, IPPROTO_TCP, TCP_NODELAY, &own, sizeof own);
}

size_t output_send(struct link *link, const struct iovec *parts, size_t count, int flags)
{
    int fd = link->conn->fd;
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
    flags |= MSG_DONTWAIT | MSG_NOSIGNAL;
    ssize_t sent = count == 1 ? REAL(send)(fd, parts->iov_base, parts->iov_len, flags)
                              : REAL(sendmsg)(fd, &message, flags);
    if (sent < 0 && errno != EAGAIN)
        failure_note(link, errno);
    output_count_sent(link, sent);
    return sent > 0 ? (size_t)sent : 0;
}

void output_count_sent(struct link *link, ssize_t size)
{
    line_count_sent(link, size);
    if (size > 0)
        link->output.sent_ns = link_now_ns(link);
}

OUT_OF_LINE bool output_send_ready(struct link *link, bool was_shaped)
{
    const struct queue *queue = &link_output(link)->queue;
    uint64_t total = 0;
    if (!flow_whole_cut(&link->flow) && failure_is_anothers(link))
        failure_note(link, 0);
    while (queue->ready_bytes && total < SETTLE_BUDGET_BYTES) {
        struct iovec parts[GATHER_PARTS];
        size_t sent = output_send(link, parts, (size_t)queue_gather(queue, parts, GATHER_PARTS), 0);
        if (!sent)
            break;
        flow_consume(&link->flow, link->out, sent);
        total += sent;
    }
    if (total && link->conn->family != AF_UNIX && was_shaped)
        push(link->conn->fd);
    return total >= SETTLE_BUDGET_BYTES && queue->ready_bytes;
}

/* Whether the peer has all that was sent. On one machine it has whatever has left the socket, and
 * waiting for its acknowledgement could take 40 ms. */
static bool has_arrived(struct link *link)
{
    struct conn *conn = link->conn;
    if (link_output(link)->queue.ready_bytes)
        return false;
    if (link->failure.broken || conn->family == AF_UNIX || !kernel_count(conn->fd, SIOCOUTQ))
        return true;
    push(conn->fd);
    return endpoints_are_on_one_machine(&conn->plan.scope.ends) &&
           !kernel_count(conn->fd, SIOCOUTQNSD);
}

static bool send_reset(struct link *link)
{
    struct conn *conn = link->conn;
    if (conn->family == AF_UNIX) {
        scope_report(&conn->plan.scope, EVENT_NOTICE, NULL, NOTICE_UNIX_RESET);
    } else if (!sandbox_allows(NEED_CONNECT)) {
        static const char reason[] = "the program's seccomp filter forbids connect, which a reset "
                                     "needs: the peer sees a FIN" USE_RELAY;
        scope_report(&conn->plan.scope, EVENT_NOTICE, NULL, reason);
        scope_abandon_firings(&conn->plan.scope, reason);
    }
    if (conn->family == AF_UNIX || !sandbox_allows(NEED_CONNECT)) {
        REAL(shutdown)(conn->fd, SHUT_RDWR);
        return true;
    }
    /* A close with SO_LINGER sends nothing while a duplicate lives, and this does. */
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    if (REAL(connect)(conn->fd, &nowhere, sizeof nowhere) == 0 || errno != EBUSY)
        return true;
    /* Linux 6.4 and 6.5 refuse while a thread is blocked on the socket. */
    REAL(shutdown)(conn->fd, SHUT_RD);
    return false;
}

/* Has the socket's other holders follow a cut that has reached the peer. */
static void share_cut(struct conn *conn, unsigned cut)
{
    bool is_new = !(conn->followed_cuts & cut);
    conn->followed_cuts |= cut;
    if (!is_new || !slot_is_real(conn))
        return;
    board_add_cuts(conn_slot(conn), conn->plan.scope.id, cut);
    if (cut == CUTS_CLOSE &&
        roster_without(atomic_load(&conn_slot(conn)->holders), attachment.member))
        REAL(shutdown)(conn->fd, SHUT_RD); /* one of them may be asleep in a read */
}

static uint64_t advance_reset(struct link *link)
{
    uint64_t now = link_now_ns(link);
    if (link->output.reset == RESET_NONE) {
        link->output.reset = RESET_DRAINING;
        link->output.patience_ns = now + RESET_PATIENCE_NS;
    }
    if (link->output.reset == RESET_DRAINING) {
        bool arrived = has_arrived(link);
        if (!arrived &&
            now < greatest(link->output.patience_ns, link->output.sent_ns + RESET_PATIENCE_NS)) {
            link->output.reset_waited = true;
            return now + RESET_POLL_NS;
        }
        if (!arrived)
            scope_report(&link->conn->plan.scope, EVENT_NOTICE, NULL, NOTICE_RESET_OVERTOOK);
        flow_discard(&link->flow, link->out);
        link->output.reset = RESET_PAUSING;
        link->output.patience_ns =
            (link->output.reset_waited ? now : link->output.sent_ns) + RESET_GAP_NS;
    }
    if (link->output.reset == RESET_PAUSING) {
        if (now < link->output.patience_ns)
            return link->output.patience_ns;
        if (!send_reset(link))
            return now + RESET_POLL_NS;
        link->output.reset = RESET_SENT;
        input_note_reset(link);
        share_cut(link->conn, CUTS_RESET);
    }
    return NEVER;
}

/* From here on the host sees the cut, though the peer may still have bytes to come. */
static void tell_host_of_cut(struct link *link)
{
    struct conn *conn = link->conn;
    link->output.cut_told = true;
    readiness_note(link, READ_EVENTS | WRITE_EVENTS | POLLRDHUP | POLLHUP | POLLERR);
    if (flow_whole_cut(&link->flow) == CUT_RESET) {
        failure_set(link, link->failure.has_timed_out ? ETIMEDOUT : ECONNRESET);
    } else if (atomic_load(&conn->reading) || !(link->readiness.noticed || conn->epoll_entries)) {
        /* Only this wakes a thread that sleeps in the kernel. It is not done for all, since input
         * that comes after both shutdowns is answered with a reset. */
        REAL(shutdown)(conn->fd, SHUT_RD);
    }
}

static bool awaits_farewell(struct link *link)
{
    return flow_sender(&link->flow, link->in) == SENDER_IGNORED &&
           flow_whole_cut(&link->flow) != CUT_RESET && !link->failure.broken &&
           !conn_may_be_shared(link->conn);
}

/* Starts the clock that ends a closed socket's wait for its peer. */
static uint64_t advance_lingering(struct link *link)
{
    const struct stream *output = link_output(link);
    bool orphaned = (output->queue.bytes || output->state == STREAM_ENDING) &&
                    (readiness_of_kernel(link) & POLLRDHUP);
    if (!orphaned && (output_is_owed(link) || !awaits_farewell(link))) {
        link->output.patience_ns = 0;
        return NEVER;
    }
    if (!link->output.patience_ns)
        link->output.patience_ns = link_now_ns(link);
    uint64_t end_ns = greatest(link->output.patience_ns, link->output.sent_ns) +
                      (orphaned ? ORPHAN_NS : FAREWELL_NS);
    if (link_now_ns(link) < end_ns)
        return end_ns;
    if (orphaned)
        scope_report(&link->conn->plan.scope, EVENT_NOTICE, NULL, NOTICE_ORPHANED);
    failure_note(link, 0);
    return NEVER;
}

/* The kernel's own reset, at the last close, would drop the bytes that it has only just been
 * given. */
static bool resets_at_last(struct link *link)
{
    const struct conn *conn = link->conn;
    return link->output.aborts && !conn->descriptors && !link->output.host_shut_down &&
           !flow_whole_cut(&link->flow) && !link->failure.broken && conn->family != AF_UNIX &&
           !conn_may_be_shared(conn) && sandbox_allows(NEED_CONNECT);
}

uint64_t output_advance(struct link *link, bool was_shaped)
{
    const struct stream *output = link_output(link);
    if (flow_whole_cut(&link->flow) && !link->output.cut_told)
        tell_host_of_cut(link);
    if (output->queue.ready_bytes && !flow_is_paused(&link->flow, link->out) &&
        output_send_ready(link, was_shaped))
        return link_now_ns(link);
    bool is_through = output->state == STREAM_ENDED && !output->queue.bytes;
    if (is_through && resets_at_last(link))
        flow_cut(&link->flow, CUT_RESET, link->out);
    if (flow_whole_cut(&link->flow) == CUT_RESET)
        return advance_reset(link);
    if (is_through && flow_is_cut_off(&link->flow, link->out))
        share_cut(link->conn,
                  flow_whole_cut(&link->flow) ? CUTS_CLOSE : CUTS_HALF_CLOSE << link->out);

    /* A plain close leaves the FIN to the last descriptor, which another process may hold. */
    bool shuts_down = link->output.host_shut_down || flow_whole_cut(&link->flow) ||
                      (link->output.hangs_up && !link->output.aborts) ||
                      flow_sender(&link->flow, link->out) == SENDER_IGNORED ||
                      (link->output.host_closed && awaits_farewell(link));
    if (is_through && shuts_down && !link->output.fin_sent &&
        !(link->output.host_shut_down && line_has_others(link))) {
        REAL(shutdown)(link->conn->fd, SHUT_WR);
        atomic_store(&conn_slot(link->conn)->owes_fin, false);
        link->output.fin_sent = true;
        readiness_doubt(link);
    }
    return link->conn->descriptors ? NEVER : advance_lingering(link);
}

void output_shut_down(struct link *link)
{
    struct connection_slot *slot = conn_slot(link->conn);
    if (link->output.host_shut_down)
        return;
    link->output.host_shut_down = true;
    if (slot_is_real(link->conn) && !atomic_exchange(&slot->is_shut, true))
        atomic_store(&slot->owes_fin, !link->output.fin_sent);
    if (flow_sender(&link->flow, link->out) == SENDER_OPEN)
        flow_offer_end(&link->flow, link->out);
}

void output_note_close(struct link *link)
{
    link->output.host_closed = true;
}

void output_set_aborts(struct link *link, bool aborts)
{
    link->output.aborts = aborts;
}

void output_hang_up(struct link *link)
{
    link->output.hangs_up = true;
}

bool output_is_owed(struct link *link)
{
    const struct stream *output = link_output(link);
    if (link->conn->state != CONN_OPEN || link->failure.broken)
        return false;
    if (flow_whole_cut(&link->flow) == CUT_RESET)
        return link->output.reset != RESET_SENT;
    return output->queue.bytes || output->state == STREAM_ENDING ||
           (link->output.host_shut_down && !link->output.fin_sent && output->state == STREAM_ENDED);
}

bool output_lingers(struct link *link)
{
    return output_is_owed(link) || awaits_farewell(link);
}
