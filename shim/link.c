#include "shim/link.h"

#include "shim/delivery.h"
#include "shim/dial.h"
#include "shim/intake.h"
#include "shim/pool.h"
#include "shim/pump.h"
#include "shim/readiness.h"
#include "shim/slot.h"
#include "shim/watcher.h"

_Atomic uint32_t link_count;

bool link_open(struct conn *conn)
{
    struct link *link = pool_take_zeroed(sizeof *link);
    if (!link)
        return false;
    bool serves = conn->plan.scope.ends.side == SIDE_SERVER;
    link->conn = conn;
    link->in = serves ? UP : DOWN;
    link->out = serves ? DOWN : UP;
    link->kernel_ready_stale = true;
    link->shown_unit_changes = conn->plan.scope.unit_changes - 1;
    conn->link = link;
    atomic_store(&conn->idle_generation, 0);
    atomic_store(&conn->linked, true);
    atomic_fetch_add(&link_count, 1);
    flow_open(&link->flow, &conn->plan, slot_has_traffic(conn));
    return true;
}

void link_close(struct link *link)
{
    struct conn *conn = link->conn;
    if (!conn_is_dormant(conn)) {
        pump_leave(link);
        readiness_withdraw(link);
    }
    dial_forget(link);
    flow_close(&link->flow);
    if (!conn_is_dormant(conn))
        slot_show_firings(conn);
    conn->link = NULL;
    atomic_store(&conn->linked, false);
    atomic_fetch_sub(&link_count, 1);
    pool_give(link, sizeof *link);
}

void link_forked(struct link *link)
{
    link->joined = link->watched = false;
    link->timer_place = 0;
    link->events = 0;
    link->kernel_ready_stale = true;
    link->shown_unit_changes--;
    queue_truncate(&link_output(link)->queue, &session.host, 0);
    intake_disown(link);
}

bool link_is_gated(struct link *link)
{
    const struct conn *conn = link->conn;
    return conn->state == CONN_OPEN && !link->broken &&
           (flow_is_shaped(&link->flow, link->in) || (link->in == UP && conn->plan.may_hold_up));
}

uint64_t link_room(struct link *link, enum direction direction)
{
    /* An empty queue always has room, so that no connection waits for another. */
    if (link->flow.streams[direction].queue.bytes &&
        pool_bytes_in_use() > link->conn->plan.scope.rules->set->queue_total_bytes)
        return 0;
    return flow_room(&link->flow, direction);
}

void link_break(struct link *link, int error)
{
    if (error && !link->flow.cut)
        link->error = error;
    link->broken = link->kernel_ready_stale = true;
    link->edges |= READ_EVENTS | WRITE_EVENTS | POLLERR | POLLHUP;
    flow_let_go(&link->flow, NULL);
    queue_truncate(&link_output(link)->queue, &session.host, 0);
}

void link_abandon(struct link *link, const char *reason)
{
    scope_report(&link->conn->plan.scope, EVENT_NOTICE, NULL, reason);
    link_break(link, 0);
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
    uint64_t next_ns = flow_advance(&link->flow);
    if (input->queue.ready_bytes > ready_bytes)
        link->edges |= READ_EVENTS;
    return least(next_ns, delivery_advance(link));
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
    uint64_t next_ns = intake_advance(link);
    next_ns = least(next_ns, link_advance(link));
    /* A step that has just begun may have closed the gate on bytes that are in the kernel. */
    if (!link->is_virtual && link_is_gated(link))
        next_ns = link_now_ns(link);
    return next_ns;
}

static bool is_spent(struct link *link)
{
    return !link->error && link->dial == DIAL_KERNEL && !link->borrowed_bytes &&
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

void link_settle(struct link *link)
{
    struct conn *conn = link->conn;
    uint64_t next_ns = advance_all(link);
    if (!conn->descriptors && !delivery_lingers(link)) {
        pump_leave(link);
        intake_discard(link);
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
    bool published = readiness_publish(link);
    if (pump_expect(link, next_ns, needs_kernel(link)) && published)
        return;
    watcher_stand_in();
    if (!conn->plan.obstacle) {
        session_untracked("out of descriptors or threads: a connection passes untouched");
        conn_obstruct(conn, "out of descriptors or threads");
        link_settle(link);
    }
}
