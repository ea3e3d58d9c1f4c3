#include "shim/conn/link.h"

#include "shim/background/fatal.h"
#include "shim/background/pump.h"
#include "shim/background/rule_thread.h"
#include "shim/conn/line.h"
#include "shim/conn/options.h"
#include "shim/conn/slot.h"
#include "shim/io/audit.h"
#include "shim/io/backlog.h"
#include "shim/io/dial.h"
#include "shim/io/input.h"
#include "shim/io/output.h"
#include "shim/runtime/pool.h"
#include "shim/wait/readiness.h"

_Atomic uint32_t link_count;

bool link_open(struct conn *conn)
{
    struct link *link = pool_take_zeroed(sizeof *link);
    if (!link)
        return false;
    link->conn = conn;
    link->in = conn->in;
    link->out = conn->out;
    link->low_water = 1;
    link->kernel_ready_stale = true;
    link->shown_unit_changes = conn->plan.scope.unit_changes - 1;
    conn->link = link;
    atomic_store(&conn->idle_edition, 0);
    atomic_store(&conn->linked, true);
    atomic_fetch_add(&link_count, 1);
    flow_open(&link->flow, &conn->plan, slot_has_traffic(conn));
    link_rebase(link);
    if (conn->is_unusual)
        options_review(link);
    rule_thread_review(conn->fd);
    return true;
}

void link_close(struct link *link)
{
    struct conn *conn = link->conn;
    bool is_ours = !conn_is_dormant(conn);
    if (is_ours) {
        pump_leave(link);
        readiness_withdraw(link);
        line_leave(link);
        atomic_fetch_sub(&link_count, 1);
    }
    dial_forget(link);
    input_forget(link);
    /* A process that takes the socket over learns from the list what it cannot carry on. */
    bool is_handed_on = link->host_closed && conn_may_be_shared(conn);
    flow_close(&link->flow);
    if (is_ours && !is_handed_on)
        slot_show_firings(conn);
    conn->link = NULL;
    atomic_store(&conn->linked, false);
    pool_give(link, sizeof *link);
}

void link_forked(struct link *link)
{
    atomic_fetch_add(&link_count, 1);
    link->joined = link->watched = false;
    link->timer_place = 0;
    link->events = 0;
    link->kernel_ready_stale = true;
    link->shown_unit_changes--;
    line_forked(link);
    audit_begin(link);
}

void link_rebase(struct link *link)
{
    line_rebase(link);
    input_rebase(link);
    audit_begin(link);
}

bool link_is_gated(struct link *link)
{
    const struct conn *conn = link->conn;
    if (conn->state != CONN_OPEN)
        return false;
    /* The kernel's low-water mark cannot count bytes that the shim has read and holds. */
    bool counts = link->low_water > 1 && flow_opaque(&link->flow, link->in) != NEVER;
    return backlog_put_back_bytes(link) ||
           (!link->broken && (flow_is_shaped(&link->flow, link->in) || counts ||
                              (link->in == UP && conn->plan.may_hold_up)));
}

uint64_t link_room(struct link *link, enum direction direction)
{
    if (direction == link->out && !line_has_room(link))
        return 0;
    /* An empty queue always has room, so that no connection waits for another. */
    if (flow_stream(&link->flow, direction)->queue.bytes &&
        pool_bytes_in_use() > link->conn->plan.scope.snapshot->set->queue_total_bytes)
        return 0;
    return flow_room(&link->flow, direction);
}

void link_break(struct link *link, int error)
{
    if (error && !flow_whole_cut(&link->flow))
        link->error = error;
    link->broken = link->kernel_ready_stale = true;
    link->edges |= READ_EVENTS | WRITE_EVENTS | POLLERR | POLLHUP;
    flow_let_go(&link->flow, NULL);
    flow_discard(&link->flow, link->out);
}

void link_abandon(struct link *link, const char *reason)
{
    if (attachment.member)
        atomic_fetch_add(&attachment.identity.slot->lost_bytes,
                         flow_held_bytes(&link->flow, link->out));
    link_complain(link, reason);
    link_break(link, 0);
}

void link_complain(struct link *link, const char *reason)
{
    scope_report(&link->conn->plan.scope, EVENT_NOTICE, NULL, reason);
    conn_obstruct(link->conn, reason);
}

bool link_error_is_anothers(struct link *link)
{
    return link->conn->plan.scope.is_shared &&
           (kernel_events(link->conn->fd) & (POLLERR | POLLHUP)) == (POLLERR | POLLHUP);
}

void link_keep_error(struct conn *conn, int error)
{
    if (conn->link || (conn->state == CONN_OPEN && conn->plan.scope.snapshot &&
                       attachment.started && link_open(conn)))
        conn->link->error = error;
}

int link_take_error(struct link *link)
{
    int error = link->error;
    link->error = 0;
    return error;
}

unsigned link_kernel_ready(struct link *link)
{
    if (link->kernel_ready_stale)
        link->kernel_ready = kernel_events(link->conn->fd);
    link->kernel_ready_stale = false;
    return link->kernel_ready;
}

uint64_t link_advance(struct link *link)
{
    if (link->broken && link->conn->plan.scope.units)
        flow_let_go(&link->flow, NULL);
    const struct stream *input = link_input(link);
    uint64_t ready_bytes = input->queue.ready_bytes;
    link->was_shaped = flow_is_shaped(&link->flow, link->out);
    line_take_turn(link);
    uint64_t next_ns = flow_advance(&link->flow);
    if (link->borrowed_bytes && flow_is_cut_off(&link->flow, link->in))
        input_reconcile(link);
    if (input->queue.ready_bytes > ready_bytes)
        link->edges |= READ_EVENTS;
    next_ns = least(next_ns, output_advance(link));
    return least(next_ns, line_account(link));
}

static uint64_t advance_all(struct link *link)
{
    struct conn *conn = link->conn;
    if (conn->state == CONN_DIALLING) {
        uint64_t next_ns = dial_advance(link);
        if (conn->state == CONN_DIALLING)
            return next_ns;
    }
    if (pool_is_low())
        conn_obstruct(conn, "out of memory");
    uint64_t next_ns = input_advance(link);
    next_ns = least(next_ns, link_advance(link));
    input_put_back(link);
    /* A step that has just begun may have closed the gate on bytes that are in the kernel. */
    if ((!link->is_virtual && conn->descriptors && link_is_gated(link)) || input_is_behind(link))
        next_ns = link_now_ns(link);
    return next_ns;
}

static bool is_spent(struct link *link)
{
    return !link->error && link->dial == DIAL_KERNEL && !link->borrowed_bytes && !link->hangs_up &&
           !slot_is_busy(conn_slot(link->conn)) && !output_is_owed(link) &&
           flow_is_spent(&link->flow);
}

/* Whether the pump must hear of what happens to the kernel's socket. */
static bool needs_kernel(struct link *link)
{
    if (link->reset == RESET_SENT || link->dial != DIAL_KERNEL || link->conn->calling)
        return false;
    return link->is_virtual || link->conn->waiters || link->conn->state == CONN_DIALLING ||
           link_output(link)->queue.ready_bytes || link->host_closed;
}

void link_go_without_pump(struct link *link)
{
    attachment_untracked("out of descriptors or threads: a connection passes untouched");
    conn_obstruct(link->conn, "out of descriptors or threads");
}

void link_settle(struct link *link)
{
    struct conn *conn = link->conn;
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
    if (link->shown_unit_changes != conn->plan.scope.unit_changes) {
        link->shown_unit_changes = conn->plan.scope.unit_changes;
        slot_show_firings(conn);
    }

    link->has_deadline = next_ns != NEVER;
    if (link->in_line || output_is_owed(link))
        fatal_arm();
    bool published = readiness_publish(link);
    if (pump_expect(link, next_ns, needs_kernel(link)) && published)
        return;
    rule_thread_stand_in();
    if (!conn->plan.obstacle) {
        link_go_without_pump(link);
        link_settle(link);
    }
}
