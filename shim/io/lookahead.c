#include "shim/io/lookahead.h"

#include "shim/conn/line.h"
#include "shim/conn/options.h"
#include "shim/io/backlog.h"
#include "shim/io/failure.h"
#include "shim/io/input.h"
#include "shim/io/obstacle.h"
#include "shim/runtime/pool.h"
#include "shim/runtime/timeout.h"
#include "shim/wait/readiness.h"

/* A peek copies all that lies before the new bytes, so past this the flow is topped up in bulk. */
#define EAGER_BYTES (16 << 10)
#define WINDOW_BYTES (64 << 10)
#define TOP_UP_BYTES (256 << 10)
#define READER_POLL_NS NS_PER_MS
#define READER_PATIENCE_NS (250 * NS_PER_MS)

/* A thread that entered the kernel before the gate closed gets the next bytes, and brings them. If
 * they stay there, it was cancelled or has jumped out of a signal handler. */
static bool reader_is_in_kernel(struct link *link)
{
    if (!link->lookahead.reader_seen_ns)
        link->lookahead.reader_seen_ns = link_now_ns(link);
    if (link_now_ns(link) > link->lookahead.reader_seen_ns + READER_PATIENCE_NS)
        atomic_store(&link->conn->reading, false);
    if (atomic_load(&link->conn->reading)) {
        readiness_doubt(link);
        return true;
    }
    link->lookahead.reader_seen_ns = 0;
    return false;
}

/* Rules are drawn on what the flow sees, so that waits until it is clear who will read. */
static bool may_offer(const struct link *link)
{
    return input_is_awaited(link) ||
           !(flow_is_framed(&link->flow) || conn_may_be_shared(link->conn));
}

static uint64_t needed_bytes(const struct link *link)
{
    return greatest(link->lookahead.wanted_bytes, link->options.low_water);
}

static bool is_hungry(struct link *link)
{
    const struct queue *queue = &link_input(link)->queue;
    uint64_t piece_bytes = flow_piece_bytes(&link->flow, link->in);
    return link->input.borrowed_bytes < EAGER_BYTES || !queue->bytes ||
           queue->bytes < needed_bytes(link) ||
           (queue->bytes - queue->ready_bytes < greatest(WINDOW_BYTES, piece_bytes) &&
            queue->ready_bytes < WINDOW_BYTES);
}

static uint64_t room(struct link *link)
{
    uint64_t queued = link_input(link)->queue.bytes;
    return greatest(link_room(link, link->in),
                    needed_bytes(link) - least(needed_bytes(link), queued));
}

/* Whether the flow is to see input that the host has not read. */
static bool looks_ahead(struct link *link)
{
    uint64_t queued = link_input(link)->queue.bytes;
    return flow_sender(&link->flow, link->in) == SENDER_OPEN && link->conn->descriptors &&
           (link_is_gated(link) || (link->input.borrowed_bytes && !queued) ||
            (queued < link->lookahead.wanted_bytes &&
             flow_opaque(&link->flow, link->in) < link->lookahead.wanted_bytes));
}

bool lookahead_is_behind(struct link *link)
{
    return arrivals_end(&link->input.arrivals) >
               link->input.position + link->input.borrowed_bytes &&
           looks_ahead(link) && may_offer(link) && is_hungry(link) && room(link);
}

/* A process that slept through the arrival of its first bytes asks the kernel when that was. */
static uint64_t fresh_time_ns(struct link *link)
{
    uint64_t now = link_now_ns(link);
    uint64_t since_ns = link->lookahead.has_looked || !link->conn->plan.unit ? now : 0;
    FOR_LIVE_FIRINGS (firing, link->conn->plan.unit)
        since_ns = greatest(since_ns, firing->since_ns);
    if (now - since_ns <= COARSE_TICK_NS)
        return now;
    uint64_t quiet_ns = options_quiet_ns(link);
    now = link->conn->plan.scope.now_ns = now_ns();
    return greatest(since_ns, now - least(now, quiet_ns - least(quiet_ns, COARSE_TICK_NS)));
}

/* Whether the kernel's buffer holds back a host that has shown that it reads this stream. */
static bool is_bulk(struct link *link, uint64_t size)
{
    uint64_t unoffered = size - link->input.borrowed_bytes;
    if (size < EAGER_BYTES || room(link) <= unoffered || !input_is_awaited(link))
        return false;
    uint64_t buffer_bytes = options_grow_input(link, room(link));
    return !conn_may_be_shared(link->conn) && room(link) > buffer_bytes / 2 &&
           link->input.read_bytes >= buffer_bytes / 2 && unoffered >= buffer_bytes / 8;
}

/* Whether the host can have nothing until more arrives, for which the borrowed bytes may leave
 * no room. On a Unix socket that cannot be told, since they fill the sender's buffer. */
static bool may_be_choked(struct link *link)
{
    const struct queue *queue = &link_input(link)->queue;
    if (link->input.borrowed_bytes <= slot_put_back_bytes(link->conn) ||
        queue->ready_bytes < queue->bytes || queue->bytes >= link->options.low_water ||
        !input_is_awaited(link))
        return false;
    return link->conn->family == AF_UNIX || options_input_is_crowded(link);
}

static uint64_t take_in(struct link *link, uint64_t size, bool has_ended)
{
    uint64_t fresh_ns = size > link->input.borrowed_bytes ? fresh_time_ns(link) : 0;
    uint64_t end = link->input.position + size;
    bool takes = is_bulk(link, size);
    /* The FIN can be told of only after all the bytes before it. */
    bool wants_all = has_ended && size <= SETTLE_BUDGET_BYTES;
    uint64_t done = 0;
    if (size > link->input.borrowed_bytes)
        line_follow_writers(link, false);
    for (uint64_t got = 1; got && looks_ahead(link) && may_offer(link); done += got) {
        if (takes) /* the last byte stays, so that the kernel still knows of unread input */
            input_take(link, 1, done > 0);
        uint64_t wanted =
            least(end - least(end, link->input.position + link->input.borrowed_bytes), room(link));
        if (!wanted || !(takes || wants_all || is_hungry(link)) || done >= SETTLE_BUDGET_BYTES)
            break;
        uint64_t most = greatest(greatest(TOP_UP_BYTES, flow_piece_bytes(&link->flow, link->in)),
                                 needed_bytes(link));
        got = input_borrow(link, least(wanted, takes ? POOL_BLOCK_BYTES : most), fresh_ns);
    }
    if (!looks_ahead(link))
        return NEVER;
    uint64_t offered_end = link->input.position + link->input.borrowed_bytes;
    if (offered_end < end && room(link))
        input_note_arrival(link, (struct arrival){least(end, offered_end + room(link)), fresh_ns});
    else if (offered_end >= end && has_ended && may_offer(link))
        flow_offer_end(&link->flow, link->in);
    else if (offered_end >= end && may_be_choked(link))
        input_take(link, 0, false);
    return done >= SETTLE_BUDGET_BYTES ? link_now_ns(link) : NEVER;
}

static uint64_t look(struct link *link)
{
    unsigned ready = readiness_of_kernel(link);
    if ((ready & POLLIN) && reader_is_in_kernel(link))
        return link_now_ns(link) + READER_POLL_NS;
    uint64_t size = backlog_size(link);
    link->conn->plan.scope.now_ns = now_ns(); /* or bytes could be stamped before they came */
    input_note_backlog(link, size);
    if (!looks_ahead(link))
        return NEVER;
    uint64_t next_ns =
        take_in(link, size, (ready & POLLRDHUP) && !(ready & POLLERR) && !link->failure.broken);
    link->lookahead.has_looked = true;
    /* Below the low-water mark, the kernel tells of no arrival. */
    if (link->options.low_water > 1 && (link->conn->waiters || input_private_bytes(link)))
        next_ns = least(next_ns, link_now_ns(link) + READER_POLL_NS);
    return next_ns;
}

static bool is_unwanted(struct link *link)
{
    if ((flow_whole_cut(&link->flow) == CUT_RESET || link->output.aborts) &&
        (link->conn->family != AF_UNIX || !flow_whole_cut(&link->flow)))
        return false;
    return flow_sender(&link->flow, link->in) == SENDER_IGNORED ||
           (!link->conn->descriptors && !conn_may_be_shared(link->conn));
}

static uint64_t discard(struct link *link)
{
    if (flow_sender(&link->flow, link->in) == SENDER_DONE || !(readiness_of_kernel(link) & POLLIN))
        return NEVER;
    bool has_ended = input_discard(link);
    if (has_ended)
        flow_offer_end(&link->flow, link->in);
    return !has_ended && !link->failure.broken && (readiness_of_kernel(link) & POLLIN)
               ? link_now_ns(link)
               : NEVER;
}

uint64_t lookahead_advance(struct link *link)
{
    input_reconcile(link);
    bool unwanted = !link->failure.broken && is_unwanted(link);
    bool looks = link->input.borrowed_bytes || looks_ahead(link);
    if (!looks)
        input_forget_arrivals(link);
    if (!unwanted && !looks &&
        (link->failure.broken || !(link->readiness.is_virtual || link->output.host_closed)))
        return NEVER;
    unsigned ready = readiness_of_kernel(link);
    if (!link->failure.broken && (ready & POLLERR) && (ready & POLLHUP))
        failure_note(link, 0);
    else if (unwanted)
        return discard(link);
    else if (ready & POLLPRI)
        obstacle_raise(link->conn, "the connection carries urgent data");
    return looks ? look(link) : NEVER;
}

void lookahead_want(struct link *link, uint64_t size)
{
    link->lookahead.wanted_bytes = size;
}
