#include "shim/io/input.h"

#include "shim/conn/line.h"
#include "shim/conn/options.h"
#include "shim/conn/slot.h"
#include "shim/io/backlog.h"
#include "shim/runtime/pool.h"
#include "shim/runtime/timeout.h"

/* A peek copies all that lies before the new bytes, so past this the flow is topped up in bulk. */
#define EAGER_BYTES (16 << 10)
#define WINDOW_BYTES (64 << 10)
#define TOP_UP_BYTES (256 << 10)
#define READER_POLL_NS NS_PER_MS
#define READER_PATIENCE_NS (250 * NS_PER_MS)

static uint64_t holdings(struct link *link)
{
    return link_input(link)->queue.bytes + flow_held(&link->flow, link->in).as_sent.size;
}

static uint64_t taken_bytes(struct link *link)
{
    return holdings(link) - least(holdings(link), link->borrowed_bytes);
}

/* Trusts the copy, so it is for bytes that were borrowed just now. */
static void drop_all_but(struct link *link, uint64_t left_bytes)
{
    if (link->borrowed_bytes <= left_bytes)
        return;
    link->position += backlog_take(link, NULL, link->borrowed_bytes - left_bytes);
    link->borrowed_bytes = left_bytes;
}

/* Reads the bytes over their copy, which a read by someone else may have put out of step. */
static void take_all_but(struct link *link, uint64_t left_bytes)
{
    uint64_t at = link->kept_bytes - least(link->kept_bytes, link->borrowed_bytes);
    uint64_t end = 0;
    struct segment *segment =
        link->conn->plan.scope.is_rewritten ? NULL : link_input(link)->queue.front;
    for (; segment && link->borrowed_bytes > left_bytes; segment = segment->next) {
        end += segment->size - segment->consumed;
        if (end <= at)
            continue;
        uint64_t wanted = least(end - at, link->borrowed_bytes - left_bytes);
        uint64_t got =
            backlog_take(link, (char *)segment->data + segment->size - (end - at), wanted);
        at += got;
        link->position += got;
        link->borrowed_bytes -= got;
        if (got < wanted) {
            flow_take_back(&link->flow, link->in, at);
            link->borrowed_bytes = 0;
            return;
        }
    }
    drop_all_but(link, left_bytes);
}

void input_disown(struct link *link)
{
    uint64_t taken = taken_bytes(link);
    if (flow_is_framed(&link->flow))
        flow_lose_track(&link->flow, true, "the connection's input is read in two ways at once");
    flow_take_back(&link->flow, link->in, link->borrowed_bytes ? taken : UINT64_MAX);
    link->borrowed_bytes = 0;
}

/* Another process, or a call past the hooks, has read that many bytes. */
static void pass_over(struct link *link, uint64_t size)
{
    const struct queue *queue = &link_input(link)->queue;
    if (size > queue->ready_bytes)
        flow_pass_elsewhere(&link->flow, link->in, size - queue->ready_bytes);
    /* A copy that was made during that read may be out of step, which only timing can bear. */
    if (size > queue->bytes || holdings(link) != link->borrowed_bytes ||
        flow_is_framed(&link->flow) || link->conn->plan.scope.is_rewritten) {
        input_disown(link);
    } else {
        flow_consume(&link->flow, link->in, size);
        link->borrowed_bytes -= size;
    }
    link->kept_bytes = holdings(link);
    link->kernel_ready_stale = true;
}

static void follow_readers(struct link *link)
{
    if (!link->conn->plan.scope.is_shared || !slot_is_real(link->conn))
        return;
    int64_t moved = (int64_t)(backlog_position(link) - link->position);
    link->position += (uint64_t)moved;
    if (moved > 0) {
        uint64_t noticed = least((uint64_t)moved, link->uncounted_bytes);
        link->uncounted_bytes -= noticed;
        pass_over(link, (uint64_t)moved - noticed);
        /* If the copy was made between that read and its count, it ends too soon now. */
        if (flow_sender(&link->flow, link->in) == SENDER_DONE &&
            backlog_size(link) > link->borrowed_bytes)
            flow_take_back(&link->flow, link->in, UINT64_MAX);
    } else if (moved < 0) { /* another has put bytes back */
        input_disown(link);
        arrivals_clear(&link->arrivals);
    }
}

static bool is_claimed(const struct link *link)
{
    return link->read_spawns == atomic_load(&attachment.spawns) + 1;
}

static bool is_awaited(const struct link *link)
{
    return is_claimed(link) || link->conn->epoll_entries || link->conn->sleepers ||
           link->conn->waiters;
}

/* A cut after so many bytes takes those before it, so only a process that will read may make it. */
static bool leaves_cut_to_reader(struct link *link)
{
    if (!link->borrowed_bytes || is_awaited(link) || !conn_may_be_shared(link->conn))
        return false;
    for (struct unit *unit = link->conn->plan.scope.units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            if (schedule_heeds(firing, link->in) && firing->step->cut_after.kind == THRESHOLD_BYTES)
                return true;
    return false;
}

void input_reconcile(struct link *link)
{
    follow_readers(link);
    if (link->borrowed_bytes && (holdings(link) != link->kept_bytes || flow_whole_cut(&link->flow)))
        take_all_but(link, 0);
    flow_pause(&link->flow, link->in, leaves_cut_to_reader(link));
}

void input_claim(struct link *link)
{
    link->read_spawns = atomic_load(&attachment.spawns) + 1;
    _Atomic uint8_t *is_hoarded = &conn_slot(link->conn)->is_hoarded;
    if (atomic_load(is_hoarded) && !link->hoards && atomic_exchange(is_hoarded, false))
        link_complain(link, "another process has taken input that this one will miss");
    input_reconcile(link);
}

uint64_t input_private_bytes(struct link *link)
{
    return taken_bytes(link) + backlog_put_back_bytes(link);
}

void input_consume(struct link *link, uint64_t size, bool from_kernel)
{
    uint64_t repaid = size - least(size, taken_bytes(link));
    flow_consume(&link->flow, link->in, size);
    if (from_kernel)
        conn_count_received(link->conn, (ssize_t)size);
    else if (repaid)
        backlog_take(link, NULL, repaid);
    link->position += repaid;
    link->borrowed_bytes -= repaid;
    link->kept_bytes = holdings(link);
    link->read_bytes += size;
    link->kernel_ready_stale = true;
}

void input_count(struct link *link, ssize_t size)
{
    if (conn_count_received(link->conn, size) > 0)
        link->position += (uint64_t)size;
}

void input_put_back(struct link *link)
{
    if (link->conn->state != CONN_OPEN || !conn_may_be_shared(link->conn) ||
        flow_whole_cut(&link->flow))
        return;
    bool is_copy = !link->borrowed_bytes || holdings(link) == link->kept_bytes;
    uint64_t taken = taken_bytes(link);
    /* After a failure, a forked child may have the same bytes, and must not put them back too. */
    if (taken && is_copy && !link->hoards && backlog_put_back(link, taken)) {
        link->position -= taken;
        link->kept_bytes = link->borrowed_bytes += taken;
        taken = 0;
    }
    bool hoards = (taken && is_copy) || flow_held(&link->flow, link->in).is_at_work;
    if (hoards != link->hoards && slot_is_real(link->conn))
        atomic_store(&conn_slot(link->conn)->is_hoarded, hoards);
    link->hoards = hoards;
}

void input_give_back(struct link *link)
{
    if (link->borrowed_bytes && !link->conn->plan.scope.is_rewritten &&
        holdings(link) == link->kept_bytes)
        input_disown(link);
}

/* Offers bytes as of the time at which they came. Those with no such time came at `fresh_ns`. */
static void offer(struct link *link, const char *data, uint64_t size, uint64_t fresh_ns)
{
    struct scope *scope = &link->conn->plan.scope;
    uint64_t now = scope->now_ns;
    uint64_t expected = holdings(link) + size;
    uint64_t at = link->position + link->borrowed_bytes;
    for (uint64_t end = at + size; at < end;) {
        struct arrival arrival =
            arrivals_find(&link->arrivals, at, (struct arrival){end, fresh_ns});
        uint64_t piece = least(arrival.end, end) - at;
        scope->now_ns = arrival.time_ns;
        flow_offer(&link->flow, link->in, data, piece);
        data += piece;
        at += piece;
    }
    scope->now_ns = now;
    arrivals_find(&link->arrivals, at, (struct arrival){0});
    link->borrowed_bytes += size;
    link->kept_bytes = holdings(link);
    if (link->kept_bytes != expected || flow_held(&link->flow, link->in).is_at_work)
        drop_all_but(link, 0);
}

/* Returns how many it got. */
static uint64_t borrow(struct link *link, uint64_t size, uint64_t fresh_ns)
{
    char *scratch = pool_take(size);
    ssize_t got = scratch ? backlog_peek(link, link->borrowed_bytes, scratch, size) : -ENOMEM;
    if (got > 0)
        offer(link, scratch, (uint64_t)got, fresh_ns);
    pool_give(scratch, size);
    if (got == -EPROTO)
        conn_obstruct(link->conn, "the connection carries descriptors or credentials");
    else if (got == -ENOMEM)
        conn_obstruct(link->conn, "out of memory");
    else if (got < 0 && got != -EAGAIN)
        link_break(link, (int)-got);
    return got > 0 ? (uint64_t)got : 0;
}

/* A thread that entered the kernel before the gate closed gets the next bytes, and brings them. If
 * they stay there, it was cancelled or has jumped out of a signal handler. */
static bool reader_is_in_kernel(struct link *link)
{
    if (!link->reader_seen_ns)
        link->reader_seen_ns = link_now_ns(link);
    if (link_now_ns(link) > link->reader_seen_ns + READER_PATIENCE_NS)
        atomic_store(&link->conn->reading, false);
    if (atomic_load(&link->conn->reading))
        return link->kernel_ready_stale = true;
    link->reader_seen_ns = 0;
    return false;
}

/* Rules are drawn on what the flow sees, so that waits until it is clear who will read. */
static bool may_offer(const struct link *link)
{
    return is_awaited(link) || !(flow_is_framed(&link->flow) || conn_may_be_shared(link->conn));
}

static uint64_t needed_bytes(const struct link *link)
{
    return greatest(link->wanted_bytes, link->low_water);
}

static bool is_hungry(struct link *link)
{
    const struct queue *queue = &link_input(link)->queue;
    uint64_t piece_bytes = flow_piece_bytes(&link->flow, link->in);
    return link->borrowed_bytes < EAGER_BYTES || !queue->bytes ||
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
           (link_is_gated(link) || (link->borrowed_bytes && !queued) ||
            (queued < link->wanted_bytes &&
             flow_opaque(&link->flow, link->in) < link->wanted_bytes));
}

bool input_is_behind(struct link *link)
{
    return arrivals_end(&link->arrivals) > link->position + link->borrowed_bytes &&
           looks_ahead(link) && may_offer(link) && is_hungry(link) && room(link);
}

/* A process that slept through the arrival of its first bytes asks the kernel when that was. */
static uint64_t fresh_time_ns(struct link *link)
{
    uint64_t now = link_now_ns(link);
    uint64_t since_ns = link->has_looked || !link->conn->plan.unit ? now : 0;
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
    uint64_t unoffered = size - link->borrowed_bytes;
    if (size < EAGER_BYTES || room(link) <= unoffered || !is_awaited(link))
        return false;
    uint64_t buffer_bytes = options_grow_input(link, room(link));
    return !conn_may_be_shared(link->conn) && room(link) > buffer_bytes / 2 &&
           link->read_bytes >= buffer_bytes / 2 && unoffered >= buffer_bytes / 8;
}

/* Whether the host can have nothing until more arrives, for which the borrowed bytes may leave no
 * room. On a Unix socket that cannot be told, since they fill the sender's buffer. */
static bool may_be_choked(struct link *link)
{
    const struct queue *queue = &link_input(link)->queue;
    if (link->borrowed_bytes <= backlog_put_back_bytes(link) || queue->ready_bytes < queue->bytes ||
        queue->bytes >= link->low_water || !is_awaited(link))
        return false;
    return link->conn->family == AF_UNIX || options_input_is_crowded(link);
}

static uint64_t take_in(struct link *link, uint64_t size, bool has_ended)
{
    uint64_t fresh_ns = size > link->borrowed_bytes ? fresh_time_ns(link) : 0;
    uint64_t end = link->position + size;
    bool takes = is_bulk(link, size);
    /* The FIN can be told of only after all the bytes before it. */
    bool wants_all = has_ended && size <= SETTLE_BUDGET_BYTES;
    uint64_t done = 0;
    if (size > link->borrowed_bytes)
        line_follow_writers(link, false);
    for (uint64_t got = 1; got && looks_ahead(link) && may_offer(link); done += got) {
        if (takes) /* the last byte stays, so that the kernel still knows of unread input */
            (done ? drop_all_but : take_all_but)(link, 1);
        uint64_t wanted =
            least(end - least(end, link->position + link->borrowed_bytes), room(link));
        if (!wanted || !(takes || wants_all || is_hungry(link)) || done >= SETTLE_BUDGET_BYTES)
            break;
        uint64_t most = greatest(greatest(TOP_UP_BYTES, flow_piece_bytes(&link->flow, link->in)),
                                 needed_bytes(link));
        got = borrow(link, least(wanted, takes ? POOL_BLOCK_BYTES : most), fresh_ns);
    }
    if (!looks_ahead(link))
        return NEVER;
    uint64_t offered_end = link->position + link->borrowed_bytes;
    if (offered_end < end && room(link))
        arrivals_add(&link->arrivals,
                     (struct arrival){least(end, offered_end + room(link)), fresh_ns});
    else if (offered_end >= end && has_ended && may_offer(link))
        flow_offer_end(&link->flow, link->in);
    else if (offered_end >= end && may_be_choked(link))
        take_all_but(link, 0);
    return done >= SETTLE_BUDGET_BYTES ? link_now_ns(link) : NEVER;
}

static uint64_t look(struct link *link)
{
    unsigned ready = link_kernel_ready(link);
    if ((ready & POLLIN) && reader_is_in_kernel(link))
        return link_now_ns(link) + READER_POLL_NS;
    uint64_t size = backlog_size(link);
    link->conn->plan.scope.now_ns = now_ns(); /* or bytes could be stamped before they came */
    if (size < link->borrowed_bytes) {
        link->uncounted_bytes += link->borrowed_bytes - size;
        pass_over(link, link->borrowed_bytes - size);
    }
    if (link->position + size < arrivals_end(&link->arrivals))
        arrivals_clear(&link->arrivals);
    if (!looks_ahead(link))
        return NEVER;
    uint64_t next_ns =
        take_in(link, size, (ready & POLLRDHUP) && !(ready & POLLERR) && !link->broken);
    link->has_looked = true;
    /* Below the low-water mark, the kernel tells of no arrival. */
    if (link->low_water > 1 && (link->conn->waiters || input_private_bytes(link)))
        next_ns = least(next_ns, link_now_ns(link) + READER_POLL_NS);
    return next_ns;
}

static bool is_unwanted(struct link *link)
{
    if ((flow_whole_cut(&link->flow) == CUT_RESET || link->aborts) &&
        (link->conn->family != AF_UNIX || !flow_whole_cut(&link->flow)))
        return false;
    return flow_sender(&link->flow, link->in) == SENDER_IGNORED ||
           (!link->conn->descriptors && !conn_may_be_shared(link->conn));
}

static uint64_t discard(struct link *link)
{
    if (flow_sender(&link->flow, link->in) == SENDER_DONE || !(link_kernel_ready(link) & POLLIN))
        return NEVER;
    take_all_but(link, 0);
    bool has_ended;
    link->position += backlog_drop_from_kernel(link, SETTLE_BUDGET_BYTES, &has_ended);
    if (has_ended)
        flow_offer_end(&link->flow, link->in);
    return !has_ended && !link->broken && (link_kernel_ready(link) & POLLIN) ? link_now_ns(link)
                                                                             : NEVER;
}

uint64_t input_advance(struct link *link)
{
    input_reconcile(link);
    bool unwanted = !link->broken && is_unwanted(link);
    bool looks = link->borrowed_bytes || looks_ahead(link);
    if (!looks)
        arrivals_clear(&link->arrivals);
    if (!unwanted && !looks && (link->broken || !(link->is_virtual || link->host_closed)))
        return NEVER;
    unsigned ready = link_kernel_ready(link);
    if (!link->broken && (ready & POLLERR) && (ready & POLLHUP))
        link_break(link, 0);
    else if (unwanted)
        return discard(link);
    else if (ready & POLLPRI)
        conn_obstruct(link->conn, "the connection carries urgent data");
    return looks ? look(link) : NEVER;
}

bool input_has_unread(struct link *link)
{
    if (flow_is_cut_off(&link->flow, link->in) || link->broken ||
        flow_is_hung(&link->flow, link->in))
        return false;
    return link_input(link)->queue.bytes || backlog_size(link);
}

void input_close(struct link *link)
{
    if (link->conn->state != CONN_OPEN || conn_may_be_shared(link->conn))
        return;
    if (link->aborts && taken_bytes(link))
        options_set_linger(link->conn->fd, true);
    else if (!link->aborts && (link->is_virtual || !link->conn->descriptors))
        backlog_take(link, NULL, (uint64_t)kernel_count(link->conn->fd, FIONREAD));
}

void input_abandon(struct link *link)
{
    uint64_t lost_bytes = flow_whole_cut(&link->flow) ? 0 : input_private_bytes(link);
    if (!lost_bytes || !attachment.member)
        return;
    atomic_fetch_add(&attachment.identity.slot->lost_bytes, lost_bytes);
    link_complain(link, "input that the shim had taken from the kernel is lost to the program");
}

void input_rebase(struct link *link)
{
    link->position = backlog_position(link);
    arrivals_clear(&link->arrivals);
}

void input_forget(struct link *link)
{
    arrivals_clear(&link->arrivals);
    options_forget(link);
}
