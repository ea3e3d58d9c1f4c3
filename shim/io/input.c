#include "shim/io/input.h"

#include "shim/conn/options.h"
#include "shim/io/backlog.h"
#include "shim/io/failure.h"
#include "shim/io/obstacle.h"
#include "shim/runtime/pool.h"
#include "shim/wait/readiness.h"

static uint64_t holdings(struct link *link)
{
    return link_input(link)->queue.bytes + flow_held(&link->flow, link->in).as_sent.size;
}

static uint64_t taken_bytes(struct link *link)
{
    return holdings(link) - least(holdings(link), link->input.borrowed_bytes);
}

/* Trusts the copy, so it is for bytes that were borrowed just now. */
static void drop_all_but(struct link *link, uint64_t left_bytes)
{
    if (link->input.borrowed_bytes <= left_bytes)
        return;
    link->input.position += backlog_take(link, NULL, link->input.borrowed_bytes - left_bytes);
    link->input.borrowed_bytes = left_bytes;
}

/* Reads the bytes over their copy, which a read by someone else may have put out of step. */
static void take_all_but(struct link *link, uint64_t left_bytes)
{
    uint64_t at =
        link->input.kept_bytes - least(link->input.kept_bytes, link->input.borrowed_bytes);
    uint64_t end = 0;
    struct segment *segment =
        link->conn->plan.scope.is_rewritten ? NULL : link_input(link)->queue.front;
    for (; segment && link->input.borrowed_bytes > left_bytes; segment = segment->next) {
        end += segment->size - segment->consumed;
        if (end <= at)
            continue;
        uint64_t wanted = least(end - at, link->input.borrowed_bytes - left_bytes);
        uint64_t got =
            backlog_take(link, (char *)segment->data + segment->size - (end - at), wanted);
        at += got;
        link->input.position += got;
        link->input.borrowed_bytes -= got;
        if (got < wanted) {
            flow_take_back(&link->flow, link->in, at);
            link->input.borrowed_bytes = 0;
            return;
        }
    }
    drop_all_but(link, left_bytes);
}

void input_take(struct link *link, uint64_t left_bytes, bool is_fresh)
{
    if (is_fresh)
        drop_all_but(link, left_bytes);
    else
        take_all_but(link, left_bytes);
}

bool input_discard(struct link *link)
{
    bool has_ended;
    take_all_but(link, 0);
    link->input.position += backlog_take_from_kernel(link, NULL, SETTLE_BUDGET_BYTES, &has_ended);
    return has_ended;
}

void input_disown(struct link *link)
{
    uint64_t taken = taken_bytes(link);
    if (flow_is_framed(&link->flow))
        flow_lose_track(&link->flow, true,
                        "the connection's input is read in two ways at once" USE_RELAY);
    flow_take_back(&link->flow, link->in, link->input.borrowed_bytes ? taken : UINT64_MAX);
    link->input.borrowed_bytes = 0;
}

/* Another process, or a call past the hooks, has read that many bytes. */
static void pass_over(struct link *link, uint64_t size)
{
    const struct queue *queue = &link_input(link)->queue;
    if (size > queue->ready_bytes)
        flow_pass_elsewhere(&link->flow, link->in, size - queue->ready_bytes);
    /* A copy that was made during that read may be out of step, which only timing can bear. */
    if (size > queue->bytes || holdings(link) != link->input.borrowed_bytes ||
        flow_is_framed(&link->flow) || link->conn->plan.scope.is_rewritten) {
        input_disown(link);
    } else {
        flow_consume(&link->flow, link->in, size);
        link->input.borrowed_bytes -= size;
    }
    link->input.kept_bytes = holdings(link);
    readiness_doubt(link);
}

static void follow_readers(struct link *link)
{
    if (!link->conn->plan.scope.is_shared || !slot_is_real(link->conn))
        return;
    int64_t moved = (int64_t)(backlog_position(link) - link->input.position);
    link->input.position += (uint64_t)moved;
    if (moved > 0) {
        uint64_t noticed = least((uint64_t)moved, link->input.uncounted_bytes);
        link->input.uncounted_bytes -= noticed;
        pass_over(link, (uint64_t)moved - noticed);
        /* If the copy was made between that read and its count, it ends too soon now. */
        if (flow_sender(&link->flow, link->in) == SENDER_DONE &&
            backlog_size(link) > link->input.borrowed_bytes)
            flow_take_back(&link->flow, link->in, UINT64_MAX);
    } else if (moved < 0) { /* another has put bytes back */
        input_disown(link);
        arrivals_clear(&link->input.arrivals);
    }
}

void input_note_backlog(struct link *link, uint64_t size)
{
    if (size < link->input.borrowed_bytes) {
        link->input.uncounted_bytes += link->input.borrowed_bytes - size;
        pass_over(link, link->input.borrowed_bytes - size);
    }
    if (link->input.position + size < arrivals_end(&link->input.arrivals))
        input_forget_arrivals(link);
}

void input_note_arrival(struct link *link, struct arrival arrival)
{
    arrivals_add(&link->input.arrivals, arrival);
}

void input_forget_arrivals(struct link *link)
{
    arrivals_clear(&link->input.arrivals);
}

void input_note_reset(struct link *link)
{
    link->input.borrowed_bytes = 0;
}

static bool is_claimed(const struct link *link)
{
    return link->input.read_spawns == atomic_load(&attachment.spawns) + 1;
}

bool input_is_awaited(const struct link *link)
{
    return is_claimed(link) || link->conn->epoll_entries || link->conn->sleepers ||
           link->conn->waiters;
}

/* A cut after so many bytes takes those before it, so only a process that will read may make it. */
static bool leaves_cut_to_reader(struct link *link)
{
    if (!link->input.borrowed_bytes || input_is_awaited(link) || !conn_may_be_shared(link->conn))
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
    if (link->input.borrowed_bytes &&
        (holdings(link) != link->input.kept_bytes || flow_whole_cut(&link->flow)))
        take_all_but(link, 0);
    flow_pause(&link->flow, link->in, leaves_cut_to_reader(link));
}

void input_claim(struct link *link)
{
    link->input.read_spawns = atomic_load(&attachment.spawns) + 1;
    _Atomic uint8_t *is_hoarded = &conn_slot(link->conn)->is_hoarded;
    if (atomic_load(is_hoarded) && !link->input.hoards && atomic_exchange(is_hoarded, false))
        obstacle_complain(link,
                          "another process has taken input that this one will miss" USE_RELAY);
    input_reconcile(link);
}

void input_unclaim(struct link *link)
{
    link->input.read_spawns = 0;
}

uint64_t input_private_bytes(struct link *link)
{
    return taken_bytes(link) + slot_put_back_bytes(link->conn);
}

void input_consume(struct link *link, uint64_t size, bool from_kernel)
{
    uint64_t repaid = size - least(size, taken_bytes(link));
    flow_consume(&link->flow, link->in, size);
    if (from_kernel)
        conn_count_received(link->conn, (ssize_t)size);
    else if (repaid)
        backlog_take(link, NULL, repaid);
    link->input.position += repaid;
    link->input.borrowed_bytes -= repaid;
    link->input.kept_bytes = holdings(link);
    link->input.read_bytes += size;
    readiness_doubt(link);
}

void input_count(struct link *link, ssize_t size)
{
    if (conn_count_received(link->conn, size) > 0)
        link->input.position += (uint64_t)size;
}

void input_note_read(struct link *link, size_t size)
{
    link->input.read_spawns = atomic_load(&attachment.spawns) + 1;
    input_count(link, (ssize_t)size);
}

void input_put_back(struct link *link)
{
    if (link->conn->state != CONN_OPEN || !conn_may_be_shared(link->conn) ||
        flow_whole_cut(&link->flow))
        return;
    bool is_copy = !link->input.borrowed_bytes || holdings(link) == link->input.kept_bytes;
    uint64_t taken = taken_bytes(link);
    /* After a failure, a forked child may have the same bytes, and must not put them back too. */
    if (taken && is_copy && !link->input.hoards && backlog_put_back(link, taken)) {
        link->input.position -= taken;
        link->input.kept_bytes = link->input.borrowed_bytes += taken;
        taken = 0;
    }
    bool hoards = (taken && is_copy) || flow_held(&link->flow, link->in).is_at_work;
    if (hoards != link->input.hoards && slot_is_real(link->conn))
        atomic_store(&conn_slot(link->conn)->is_hoarded, hoards);
    link->input.hoards = hoards;
}

void input_give_back(struct link *link)
{
    if (link->input.borrowed_bytes && !link->conn->plan.scope.is_rewritten &&
        holdings(link) == link->input.kept_bytes)
        input_disown(link);
}

/* Offers bytes as of the time at which they came. Those with no such time came at `fresh_ns`. */
static void offer(struct link *link, const char *data, uint64_t size, uint64_t fresh_ns)
{
    struct scope *scope = &link->conn->plan.scope;
    uint64_t now = scope->now_ns;
    uint64_t expected = holdings(link) + size;
    uint64_t at = link->input.position + link->input.borrowed_bytes;
    for (uint64_t end = at + size; at < end;) {
        struct arrival arrival =
            arrivals_find(&link->input.arrivals, at, (struct arrival){end, fresh_ns});
        uint64_t piece = least(arrival.end, end) - at;
        scope->now_ns = arrival.time_ns;
        flow_offer(&link->flow, link->in, data, piece);
        data += piece;
        at += piece;
    }
    scope->now_ns = now;
    arrivals_find(&link->input.arrivals, at, (struct arrival){0});
    link->input.borrowed_bytes += size;
    link->input.kept_bytes = holdings(link);
    if (link->input.kept_bytes != expected || flow_held(&link->flow, link->in).is_at_work)
        drop_all_but(link, 0);
}

uint64_t input_borrow(struct link *link, uint64_t size, uint64_t fresh_ns)
{
    char *scratch = pool_take(size);
    ssize_t got = scratch ? backlog_peek(link, link->input.borrowed_bytes, scratch, size) : -ENOMEM;
    if (got > 0)
        offer(link, scratch, (uint64_t)got, fresh_ns);
    pool_give(scratch, size);
    if (got == -EPROTO)
        obstacle_raise(link->conn, "the connection carries descriptors or credentials");
    else if (got == -ENOMEM)
        obstacle_raise(link->conn, "out of memory");
    else if (got < 0 && got != -EAGAIN)
        failure_note(link, (int)-got);
    return got > 0 ? (uint64_t)got : 0;
}

bool input_has_unread(struct link *link)
{
    if (flow_is_cut_off(&link->flow, link->in) || link->failure.broken ||
        flow_is_hung(&link->flow, link->in))
        return false;
    return link_input(link)->queue.bytes || backlog_size(link);
}

void input_close(struct link *link)
{
    if (link->conn->state != CONN_OPEN || conn_may_be_shared(link->conn))
        return;
    if (link->output.aborts && taken_bytes(link))
        options_set_linger(link->conn->fd, true);
    else if (!link->output.aborts && (link->readiness.is_virtual || !link->conn->descriptors))
        backlog_take(link, NULL, (uint64_t)kernel_count(link->conn->fd, FIONREAD));
}

void input_abandon(struct link *link)
{
    uint64_t lost_bytes = flow_whole_cut(&link->flow) ? 0 : input_private_bytes(link);
    if (!lost_bytes || !attachment.member)
        return;
    atomic_fetch_add(&attachment.identity.slot->lost_bytes, lost_bytes);
    obstacle_complain(
        link, "input that the shim had taken from the kernel is lost to the program" USE_RELAY);
}

void input_rebase(struct link *link)
{
    link->input.position = backlog_position(link);
    arrivals_clear(&link->input.arrivals);
}
