#include "shim/io/output.h"

#include "shim/conn/ends.h"
#include "shim/conn/line.h"
#include "shim/conn/slot.h"
#include "shim/io/audit.h"
#include "shim/io/input.h"
#include "shim/runtime/sandbox.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>

#define GATHER_PARTS 64

/* Node takes data and a reset that arrive together for a clean end of file. */
#define RESET_GAP_NS (5 * NS_PER_MS)
#define RESET_POLL_NS (NS_PER_MS / 2)

/* How long a closed socket waits for the FIN of a peer whose input it discards. */
#define FAREWELL_NS (5 * NS_PER_S)
/* How long it keeps hung bytes for a peer that has closed too. */
#define ORPHAN_NS (60 * NS_PER_S)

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

/* Returns whether it stopped only to give others a turn. */
static bool send_ready(struct link *link)
{
    struct conn *conn = link->conn;
    const struct queue *queue = &link_output(link)->queue;
    uint64_t total = 0;
    if (!flow_whole_cut(&link->flow) && link_error_is_anothers(link))
        link_break(link, 0);
    while (queue->ready_bytes && total < SETTLE_BUDGET_BYTES) {
        struct iovec parts[GATHER_PARTS];
        struct msghdr message = {.msg_iov = parts};
        message.msg_iovlen = (size_t)queue_gather(queue, parts, GATHER_PARTS);
        ssize_t sent = REAL(sendmsg)(conn->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            link_break(link, errno);
        if (sent <= 0)
            break;
        line_count_sent(link, sent);
        flow_consume(&link->flow, link->out, (uint64_t)sent);
        total += (uint64_t)sent;
        link->sent_ns = link_now_ns(link);
    }
    if (total && conn->family != AF_UNIX && link->was_shaped)
        push(conn->fd);
    return total >= SETTLE_BUDGET_BYTES && queue->ready_bytes;
}

/* Whether the peer has all that was sent. On one machine it has whatever has left the socket, and
 * waiting for its acknowledgement could take 40 ms. */
static bool has_arrived(struct link *link)
{
    struct conn *conn = link->conn;
    if (link_output(link)->queue.ready_bytes)
        return false;
    if (link->broken || conn->family == AF_UNIX || !kernel_count(conn->fd, SIOCOUTQ))
        return true;
    push(conn->fd);
    return ends_are_on_one_machine(conn) && !kernel_count(conn->fd, SIOCOUTQNSD);
}

static bool send_reset(struct link *link)
{
    struct conn *conn = link->conn;
    if (conn->family == AF_UNIX) {
        scope_report(&conn->plan.scope, EVENT_NOTICE, NULL, NOTICE_UNIX_RESET);
    } else if (!sandbox_allows(NEED_CONNECT)) {
        static const char reason[] = "the program's seccomp filter forbids connect, which a reset "
                                     "needs: the peer sees a FIN";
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
    if (link->reset == RESET_NONE) {
        link->reset = RESET_DRAINING;
        link->patience_ns = now + RESET_PATIENCE_NS;
    }
    if (link->reset == RESET_DRAINING) {
        bool arrived = has_arrived(link);
        if (!arrived && now < greatest(link->patience_ns, link->sent_ns + RESET_PATIENCE_NS)) {
            link->reset_waited = true;
            return now + RESET_POLL_NS;
        }
        if (!arrived)
            scope_report(&link->conn->plan.scope, EVENT_NOTICE, NULL, NOTICE_RESET_OVERTOOK);
        flow_discard(&link->flow, link->out);
        link->reset = RESET_PAUSING;
        link->patience_ns = (link->reset_waited ? now : link->sent_ns) + RESET_GAP_NS;
    }
    if (link->reset == RESET_PAUSING) {
        if (now < link->patience_ns)
            return link->patience_ns;
        if (!send_reset(link))
            return now + RESET_POLL_NS;
        link->reset = RESET_SENT;
        link->borrowed_bytes = 0; /* the kernel has dropped its copy */
        share_cut(link->conn, CUTS_RESET);
    }
    return NEVER;
}

/* From here on the host sees the cut, though the peer may still have bytes to come. */
static void tell_host_of_cut(struct link *link)
{
    struct conn *conn = link->conn;
    link->cut_told = true;
    link->edges |= READ_EVENTS | WRITE_EVENTS | POLLRDHUP | POLLHUP | POLLERR;
    if (flow_whole_cut(&link->flow) == CUT_RESET) {
        link->error = ECONNRESET;
    } else if (atomic_load(&conn->reading) || !(link->noticed || conn->epoll_entries)) {
        /* Only this wakes a thread that sleeps in the kernel. It is not done for all, since input
         * that comes after both shutdowns is answered with a reset. */
        REAL(shutdown)(conn->fd, SHUT_RD);
    }
}

static bool awaits_farewell(struct link *link)
{
    return flow_sender(&link->flow, link->in) == SENDER_IGNORED &&
           flow_whole_cut(&link->flow) != CUT_RESET && !link->broken &&
           !conn_may_be_shared(link->conn);
}

/* Starts the clock that ends a closed socket's wait for its peer. */
static uint64_t advance_lingering(struct link *link)
{
    const struct stream *output = link_output(link);
    bool orphaned = (output->queue.bytes || output->state == STREAM_ENDING) &&
                    (link_kernel_ready(link) & POLLRDHUP);
    if (!orphaned && (output_is_owed(link) || !awaits_farewell(link))) {
        link->patience_ns = 0;
        return NEVER;
    }
    if (!link->patience_ns)
        link->patience_ns = link_now_ns(link);
    uint64_t end_ns =
        greatest(link->patience_ns, link->sent_ns) + (orphaned ? ORPHAN_NS : FAREWELL_NS);
    if (link_now_ns(link) < end_ns)
        return end_ns;
    if (orphaned)
        scope_report(&link->conn->plan.scope, EVENT_NOTICE, NULL,
                     "both ends closed a minute ago: the bytes still held are dropped");
    link_break(link, 0);
    return NEVER;
}

/* The kernel's own reset, at the last close, would drop the bytes that it has only just been given.
 */
static bool resets_at_last(struct link *link)
{
    const struct conn *conn = link->conn;
    return link->aborts && !conn->descriptors && !link->host_shut_down &&
           !flow_whole_cut(&link->flow) && !link->broken && conn->family != AF_UNIX &&
           !conn_may_be_shared(conn) && sandbox_allows(NEED_CONNECT);
}

uint64_t output_advance(struct link *link)
{
    const struct stream *output = link_output(link);
    if (flow_whole_cut(&link->flow) && !link->cut_told)
        tell_host_of_cut(link);
    if (output->queue.ready_bytes && !flow_is_paused(&link->flow, link->out) && send_ready(link))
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
    bool shuts_down = link->host_shut_down || flow_whole_cut(&link->flow) ||
                      (link->hangs_up && !link->aborts) ||
                      flow_sender(&link->flow, link->out) == SENDER_IGNORED ||
                      (link->host_closed && awaits_farewell(link));
    if (is_through && shuts_down && !link->fin_sent &&
        !(link->host_shut_down && line_has_others(link))) {
        REAL(shutdown)(link->conn->fd, SHUT_WR);
        atomic_store(&conn_slot(link->conn)->owes_fin, false);
        link->fin_sent = link->kernel_ready_stale = true;
    }
    return link->conn->descriptors ? NEVER : advance_lingering(link);
}

void output_close(struct link *link)
{
    link->host_closed = true;
    if (link->conn->state != CONN_OPEN)
        return;
    input_advance(link);
    link_advance(link);
    audit_close(link);
    link->aborts = input_has_unread(link);
    /* A server that has forked for the connection closes its own copy, and that is no FIN. */
    bool handed_on = conn_may_be_shared(link->conn) && !slot_has_traffic(link->conn) &&
                     !flow_held_bytes(&link->flow, link->out);
    if (flow_sender(&link->flow, link->out) == SENDER_OPEN && !handed_on)
        flow_offer_end(&link->flow, link->out);
    link_advance(link);
}

bool output_is_owed(struct link *link)
{
    const struct stream *output = link_output(link);
    if (link->conn->state != CONN_OPEN || link->broken)
        return false;
    if (flow_whole_cut(&link->flow) == CUT_RESET)
        return link->reset != RESET_SENT;
    return output->queue.bytes || output->state == STREAM_ENDING ||
           (link->host_shut_down && !link->fin_sent && output->state == STREAM_ENDED);
}

bool output_lingers(struct link *link)
{
    return output_is_owed(link) || awaits_farewell(link);
}
