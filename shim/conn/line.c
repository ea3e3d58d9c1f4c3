#include "shim/conn/line.h"

#include "shim/conn/slot.h"

#define LEAST_POLL_NS (NS_PER_MS / 4)
#define MOST_POLL_NS (5 * NS_PER_MS)

static const char other_writer[] = "another process writes to the connection too" USE_RELAY;

static bool admits(const struct link *link, uint64_t line)
{
    if (roster_has(line, attachment.member))
        return link->line.in_line && roster_last(line) == attachment.member;
    return roster_size(line) < ROSTER_MAX;
}

bool line_has_room(const struct link *link)
{
    return admits(link, atomic_load(&conn_slot(link->conn)->line));
}

static void nudge(uint64_t line)
{
    for (; line; line >>= ROSTER_MEMBER_BITS)
        attachment_nudge(roster_at(line, 0));
}

bool line_join(struct link *link)
{
    struct connection_slot *slot = conn_slot(link->conn);
    uint64_t line = atomic_load(&slot->line);
    do {
        if (!admits(link, line))
            return false;
        if (!slot_is_real(link->conn) || roster_has(line, attachment.member))
            return link->line.in_line = true;
    } while (
        !atomic_compare_exchange_weak(&slot->line, &line, roster_with(line, attachment.member)));
    if (line && atomic_load(&slot->is_edited))
        nudge(line);
    return link->line.in_line = true;
}

static void count_held(struct link *link, uint64_t held_bytes)
{
    if (held_bytes == link->line.counted_bytes || !slot_is_real(link->conn))
        return;
    atomic_fetch_add(&attachment.identity.slot->held_bytes, held_bytes - link->line.counted_bytes);
    link->line.counted_bytes = held_bytes;
}

void line_leave(struct link *link)
{
    struct connection_slot *slot = conn_slot(link->conn);
    count_held(link, 0);
    if (link->line.in_line && roster_remove(&slot->line, attachment.member, 0) &&
        atomic_load(&slot->is_hurried))
        atomic_store(&slot->is_hurried, false);
    link->line.in_line = false;
}

bool line_has_others(const struct link *link)
{
    uint64_t line = atomic_load(&conn_slot(link->conn)->line);
    return line && !(link->line.in_line && line == attachment.member);
}

static bool layer_holds(struct link *link)
{
    struct held held = flow_held(&link->flow, link->out);
    return held.as_sent.size || held.is_at_work;
}

void line_follow_writers(struct link *link, bool writes)
{
    if (!link->conn->plan.scope.is_shared || !slot_is_real(link->conn))
        return;
    uint32_t seen = atomic_fetch_add(&conn_slot(link->conn)->writes, writes);
    if (seen != link->line.writes && flow_is_framed(&link->flow))
        flow_lose_track(&link->flow, true, other_writer);
    link->line.writes = seen + writes;
}

/* The daemon takes the dead out of line, while there is one. */
static void step_over_the_dead(struct link *link, uint16_t first)
{
    const struct process_slot *process =
        &attachment.board->processes[(first - 1U) % BOARD_PROCESSES];
    if (!attachment_has_live_daemon(link_now_ns(link)) &&
        (!atomic_load(&process->pid) || (atomic_load(&process->rule_thread) & FUTEX_OWNER_DIED)))
        roster_remove(&conn_slot(link->conn)->line, first, 0);
}

static void follow_senders(struct link *link)
{
    int64_t ahead =
        (int64_t)(atomic_load(&conn_slot(link->conn)->bytes[link->out]) - link->line.sent_position);
    if (ahead <= 0)
        return;
    link->line.sent_position += (uint64_t)ahead;
    flow_pass_elsewhere(&link->flow, link->out, (uint64_t)ahead);
}

void line_take_turn(struct link *link)
{
    struct connection_slot *slot = conn_slot(link->conn);
    bool has_bytes = link_output(link)->queue.bytes;
    if (!link->line.in_line && (has_bytes || layer_holds(link)))
        line_join(link);
    uint64_t line = atomic_load(&slot->line);
    bool is_first = !line || (link->line.in_line && roster_at(line, 0) == attachment.member);
    if (link->line.in_line && roster_last(line) != attachment.member && line && layer_holds(link))
        flow_lose_track(&link->flow, true, other_writer);
    flow_pause(&link->flow, link->out, !is_first && link_output(link)->queue.bytes);
    if (link->line.in_line && atomic_load(&slot->is_hurried)) {
        static const char reason[] =
            "the held bytes had to go at once, ahead of another process's" USE_RELAY;
        if (layer_holds(link))
            flow_lose_track(&link->flow, true, reason);
        flow_hurry(&link->flow, link->out, reason);
    }
    if (!is_first)
        step_over_the_dead(link, roster_at(line, 0));
    else if (link->conn->plan.scope.is_shared && slot_is_real(link->conn))
        follow_senders(link);
}

bool line_is_through(struct link *link)
{
    return link->line.in_line &&
           (link->failure.broken || (!link_output(link)->queue.bytes && !layer_holds(link)));
}

uint64_t line_account(struct link *link)
{
    struct connection_slot *slot = conn_slot(link->conn);
    if (line_is_through(link)) {
        line_leave(link);
    } else if (link->line.in_line) {
        count_held(link, flow_held_bytes(&link->flow, link->out));
        if (layer_holds(link) && slot_is_real(link->conn))
            atomic_store(&slot->is_edited, true);
    }

    bool has_fin = link_output(link)->state == STREAM_ENDED && link->output.host_shut_down &&
                   !link->output.fin_sent;
    bool waits = flow_is_paused(&link->flow, link->out) ||
                 ((has_fin || (link->readiness.write_blocked && !link->line.in_line)) &&
                  line_has_others(link));
    if (!waits) {
        link->line.queued_ns = 0;
        return NEVER;
    }
    uint64_t now = link_now_ns(link);
    link->line.queued_ns = link->line.queued_ns ?: now;
    return now + least(greatest((now - link->line.queued_ns) / 64, LEAST_POLL_NS), MOST_POLL_NS);
}

void line_count_sent(struct link *link, ssize_t size)
{
    if (conn_count_sent(link->conn, size) > 0)
        link->line.sent_position += (uint64_t)size;
}

void line_hurry(struct connection_slot *slot)
{
    uint64_t line = atomic_load(&slot->line);
    if (line && !atomic_exchange(&slot->is_hurried, true))
        nudge(line);
}

void line_await(int fd, uint64_t patience_ns)
{
    if (!guard_enter())
        return;
    struct connection_slot *slot = slot_find(kernel_cookie(fd));
    guard_leave();
    uint64_t hurry_ns = slot ? now_ns() + patience_ns : 0;
    while (slot && atomic_load(&slot->line) && now_ns() < hurry_ns + DEFAULT_DRAIN_NS) {
        if (now_ns() >= hurry_ns)
            line_hurry(slot);
        kernel_nap(LEAST_POLL_NS);
    }
}

void line_forked(struct link *link)
{
    const struct queue *queue = &link_output(link)->queue;
    link->line.in_line = false;
    link->line.counted_bytes = 0;
    link->line.sent_position += queue->ready_bytes;
    flow_discard(&link->flow, link->out);
    if (layer_holds(link))
        flow_lose_track(&link->flow, false, other_writer);
}

void line_rebase(struct link *link)
{
    const struct connection_slot *slot = conn_slot(link->conn);
    link->line.in_line = false;
    link->line.counted_bytes = 0;
    link->line.sent_position = atomic_load(&slot->bytes[link->out]);
    link->line.writes = atomic_load(&slot->writes);
}
