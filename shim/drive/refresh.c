#include "shim/drive/refresh.h"

#include "core/stream/opening.h"
#include "shim/background/rule_thread.h"
#include "shim/conn/ends.h"
#include "shim/conn/slot.h"
#include "shim/drive/advance.h"
#include "shim/drive/lifecycle.h"
#include "shim/wait/readiness.h"

/* Gives the plan a link if it needs one. Without one, the conn is idle. */
static void follow_plan(struct conn *conn)
{
    if (conn->link)
        flow_follow_plan(&conn->link->flow);
    else if ((plan_is_busy(&conn->plan) || atomic_load(&conn->is_undecided)) && !link_open(conn))
        plan_obstruct(&conn->plan, "out of memory");
    if (!conn->link)
        conn_decide(conn);
}

static void update_plan(struct conn *conn, struct snapshot *snapshot, enum plan_moment moment)
{
    conn_claim_slot(conn);
    plan_update(&conn->plan, snapshot, moment);
    if (!snapshot->set->opens_tls)
        conn_decide(conn);
    else if ((moment == PLAN_OPENING || moment == PLAN_FOUND) && conn->family != AF_UNIX &&
             !slot_has_traffic(conn))
        conn_await_first_bytes(conn);
    follow_plan(conn);
    slot_show_obstacle(conn);
}

/* Cuts that a user has asked for, or that the daemon or another holder has made. */
static void follow_cuts(struct conn *conn)
{
    struct connection_slot *slot = conn_slot(conn);
    unsigned cuts = board_cuts(slot) & ~conn->followed_cuts;
    if (!cuts || !(conn->link || link_open(conn)))
        return;
    struct flow *flow = &conn->link->flow;
    if ((cuts & CUTS_REQUESTED) &&
        !(board_add_cuts(slot, conn->plan.scope.id, CUTS_RESET) & CUTS_RESET))
        scope_report(&conn->plan.scope, EVENT_CUT, NULL, NULL);
    conn->followed_cuts |= cuts;
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++)
        if (cuts & CUTS_HALF_CLOSE << direction)
            flow_cut(flow, CUT_HALF_CLOSE, direction);
    if ((cuts & (CUTS_REQUESTED | CUTS_RESET | CUTS_CLOSE)) && flow_whole_cut(flow) != CUT_RESET)
        flow_cut(flow, cuts & (CUTS_REQUESTED | CUTS_RESET) ? CUT_RESET : CUT_CLOSE, DOWN);
    link_advance(conn->link);
}

static void follow_slot(struct conn *conn)
{
    struct connection_slot *slot = conn_slot(conn);
    if (conn->state != CONN_OPEN || slot == &no_slot)
        return;
    if (atomic_load(&slot->cuts))
        follow_cuts(conn);
    if (!conn->link && (slot_is_busy(slot) || atomic_load(&slot->is_deaf)))
        link_open(conn);
}

void conn_open(struct conn *conn, enum plan_moment moment)
{
    struct scope *scope = &conn->plan.scope;
    conn->state = moment == PLAN_DIALLING ? CONN_DIALLING : CONN_OPEN;
    conn->out = scope->ends.side == SIDE_SERVER ? DOWN : UP;
    conn->in = scope->ends.side == SIDE_SERVER ? UP : DOWN;
    conn->plan.seen_ns = scope->now_ns = now_ns();
    scope->identity = &attachment.identity;
    if (!conn->cookie)
        conn->cookie = kernel_cookie(conn->fd);
    attachment_explain();

    struct snapshot *newer = attachment_newer_snapshot(scope->snapshot, scope->now_ns);
    if (newer || scope->snapshot)
        update_plan(conn, newer ? newer : scope->snapshot, moment);
    snapshot_release(newer);
    if (conn->state == CONN_OPEN)
        slot_count_opening(conn);
    follow_slot(conn);
    if (conn->link)
        readiness_note_call(conn->link);
    rule_thread_review(conn->fd);
}

void conn_establish(struct conn *conn)
{
    ends_learn_local(conn);
    opening_finish(&conn->plan);
    conn_open(conn, PLAN_OPENING);
}

void conn_check_dial(struct conn *conn)
{
    struct socket_address peer = {.size = sizeof peer.storage};
    if (!conn->calling && (!conn->link || conn->link->dial.state == DIAL_KERNEL) &&
        attachment.started && REAL(getpeername)(conn->fd, &peer.any, &peer.size) == 0)
        conn_establish(conn);
}

/* The first use in a forked child makes the conn its own. */
static void awaken(struct conn *conn)
{
    conns_dormant -= conn->state != CONN_UNCONNECTED;
    conn->forks = attachment.forks;
    conn->calling = false;
    conn->waiters = 0;
    atomic_store(&conn->reading, false);
    if (conn->link)
        link_forked(conn->link);
    if (conn->state != CONN_UNCONNECTED)
        rule_thread_review(conn->fd);
}

void conn_refresh(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    if (conn->link)
        conn_stop_resting(conn);
    if (conn_is_dormant(conn))
        awaken(conn);
    if (conn->state == CONN_DIALLING)
        conn_check_dial(conn);
    if (conn->state == CONN_UNCONNECTED || !attachment.started)
        return;

    scope->now_ns = now_ns();
    struct snapshot *newer = attachment_newer_snapshot(scope->snapshot, scope->now_ns);
    if (newer || (scope->snapshot && scope->now_ns >= conn->plan.next_edge_ns))
        update_plan(conn, newer ? newer : scope->snapshot,
                    conn->state == CONN_OPEN ? PLAN_OPEN : PLAN_DIALLING);
    else if (slot_is_real(conn))
        conn_claim_slot(conn);
    snapshot_release(newer);
    follow_slot(conn);
}
