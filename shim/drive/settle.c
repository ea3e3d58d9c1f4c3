#include "shim/drive/settle.h"

#include "shim/background/fatal.h"
#include "shim/background/pump.h"
#include "shim/background/rule_thread.h"
#include "shim/conn/slot.h"
#include "shim/drive/advance.h"
#include "shim/drive/handover.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/io/dial.h"
#include "shim/io/input.h"
#include "shim/io/lookahead.h"
#include "shim/io/obstacle.h"
#include "shim/io/output.h"
#include "shim/runtime/pool.h"
#include "shim/wait/readiness.h"

static uint64_t advance_all(struct link *link)
{
    struct conn *conn = link->conn;
    if (conn->state == CONN_DIALLING) {
        bool was_held = link->dial.state != DIAL_KERNEL;
        uint64_t next_ns = dial_advance(link);
        if (was_held)
            conn_check_dial(conn);
        if (conn->state == CONN_DIALLING)
            return next_ns;
    }
    if (pool_is_low())
        obstacle_raise(conn, "out of memory");
    bool may_read = !atomic_load(&conn->is_undecided);
    uint64_t next_ns = may_read ? lookahead_advance(link) : NEVER;
    next_ns = least(next_ns, link_advance(link));
    input_put_back(link);
    /* A step that has just begun may have closed the gate on bytes that are in the kernel. */
    if ((!link->readiness.is_virtual && conn->descriptors && link_is_gated(link)) ||
        (may_read && lookahead_is_behind(link)))
        next_ns = link_now_ns(link);
    return next_ns;
}

static bool is_spent(struct link *link)
{
    return !atomic_load(&link->conn->is_undecided) && !link->failure.error &&
           link->dial.state == DIAL_KERNEL && !link->input.borrowed_bytes &&
           !link->output.hangs_up && !slot_is_busy(conn_slot(link->conn)) &&
           !output_is_owed(link) && flow_is_spent(&link->flow);
}

/* Whether the pump must hear of what happens to the kernel's socket. */
static bool needs_kernel(struct link *link)
{
    if (link->output.reset == RESET_SENT || link->dial.state != DIAL_KERNEL || link->conn->calling)
        return false;
    return link->readiness.is_virtual || link->conn->waiters ||
           link->conn->state == CONN_DIALLING || link_output(link)->queue.ready_bytes ||
           link->output.host_closed;
}

static void show_firings(struct link *link)
{
    uint32_t changes = link->conn->plan.scope.unit_changes + 1;
    if (link->settle.shown_changes != changes)
        slot_show_firings(link->conn);
    link->settle.shown_changes = changes;
}

/* Whether the link only inspects what passes: nothing is held, due, or to be told to anyone. */
OUT_OF_LINE static bool is_at_rest(struct link *link)
{
    const struct conn *conn = link->conn;
    const struct output_state *output = &link->output;
    const struct readiness_state *readiness = &link->readiness;
    return !atomic_load_explicit(&conn->is_undecided, memory_order_relaxed) && !link->pump.joined &&
           !readiness->is_virtual && !readiness->edges && !readiness->write_blocked &&
           conn->state == CONN_OPEN && conn->descriptors && !conn->waiters &&
           !conn_may_be_shared(conn) && !link->failure.error && !link->failure.broken &&
           !link->deafness.since_ns && !link->input.borrowed_bytes && !link->input.arrivals.count &&
           !link->lookahead.wanted_bytes && !link->line.in_line && !output->host_shut_down &&
           !output->host_closed && !output->hangs_up && flow_is_at_rest(&link->flow) &&
           !link_is_gated(link) && !pool_is_low();
}

static void publish_opaque(struct link *link)
{
    uint32_t size = (uint32_t)least(flow_opaque(&link->flow, link->out), UINT32_MAX);
    atomic_store_explicit(&link->conn->opaque_bytes, size, memory_order_relaxed);
}

static void rest(struct link *link)
{
    struct conn *conn = link->conn;
    uint64_t edition = attachment_edition_of(conn->plan.scope.snapshot);
    show_firings(link);
    bool rests = edition && conn->plan.next_edge_ns == NEVER && link->options.low_water == 1;
    rule_thread_engage(link, !rests);
    if (!rests)
        return;
    rule_thread_review(conn->fd);
    publish_opaque(link);
    atomic_store_explicit(&conn->may_read_first, !link_expects_invention(link),
                          memory_order_relaxed);
    atomic_store_explicit(&conn->edition, ~edition, memory_order_release);
}

static void review_undecided(struct conn *conn)
{
    struct link *link = conn->link;
    if (!conn->descriptors || conn->plan.obstacle || link->failure.error || link->failure.broken ||
        link->output.host_shut_down || slot_has_traffic(conn) || link_output(link)->queue.bytes ||
        flow_is_cut_off(&link->flow, link->in) || slot_is_busy(conn_slot(conn)))
        conn_decide(conn);
    else if (link_is_gated(link) || conn->waiters) /* the host would not be told of its input */
        handover_look(conn);
}

OUT_OF_LINE static void settle_fully(struct link *link)
{
    struct conn *conn = link->conn;
    if (atomic_load(&conn->is_undecided) && conn->state == CONN_OPEN)
        review_undecided(conn);
    if (!conn->link)
        return;
    uint64_t next_ns = advance_all(link);
    if (!conn->descriptors && !output_lingers(link)) {
        pump_leave(link);
        input_close(link);
        own_close(&conn->fd);
        conn_destroy(conn);
        return;
    }
    if (conn->descriptors && is_spent(link)) {
        link_close(link);
        return;
    }
    if (is_at_rest(link)) {
        rest(link);
        return;
    }
    show_firings(link);

    link->settle.has_deadline = next_ns != NEVER && next_ns != link->deafness.due_ns;
    if (link->line.in_line || output_is_owed(link))
        fatal_arm();
    bool published = readiness_publish(link);
    bool watches = needs_kernel(link);
    bool only_waits =
        atomic_load(&conn->is_undecided) && !conn->plan.unit && conn->plan.next_edge_ns == NEVER;
    rule_thread_engage(link, !(link->failure.broken || only_waits) || watches || next_ns != NEVER);
    if (pump_expect(link, next_ns, watches) && published)
        return;
    rule_thread_stand_in();
    if (!conn->plan.obstacle) {
        obstacle_lack_pump(link);
        settle_fully(link);
    }
}

void link_settle(struct link *link)
{
    conn_stop_resting(link->conn);
    if (is_at_rest(link))
        rest(link);
    else
        settle_fully(link);
}

bool link_rests_on(struct link *link, bool has_passed)
{
    struct flow *flow = &link->flow;
    if (has_passed ? !flow_is_clear(flow, DOWN) || !flow_is_clear(flow, UP) : !is_at_rest(link))
        return false;
    show_firings(link);
    publish_opaque(link);
    return true;
}
