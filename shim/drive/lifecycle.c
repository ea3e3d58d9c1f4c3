#include "shim/drive/lifecycle.h"

#include "shim/background/pump.h"
#include "shim/background/rule_thread.h"
#include "shim/conn/line.h"
#include "shim/conn/options.h"
#include "shim/conn/slot.h"
#include "shim/io/audit.h"
#include "shim/io/deafness.h"
#include "shim/io/dial.h"
#include "shim/io/failure.h"
#include "shim/io/input.h"
#include "shim/io/obstacle.h"
#include "shim/runtime/pool.h"
#include "shim/wait/epoll_entry.h"
#include "shim/wait/readiness.h"

#include <string.h>

bool link_open(struct conn *conn)
{
    struct link *link = pool_take_zeroed(sizeof *link);
    if (!link)
        return false;
    link->conn = conn;
    link->in = conn->in;
    link->out = conn->out;
    conn->link = link;
    atomic_store(&conn->edition, 0);
    atomic_store(&conn->linked, true);
    atomic_fetch_add(&link_count, 1);
    flow_open(&link->flow, &conn->plan, slot_has_traffic(conn));
    link_rebase(link);
    const char *obstacle = options_review(link);
    if (obstacle)
        obstacle_raise(conn, obstacle);
    return true;
}

void link_close(struct link *link)
{
    struct conn *conn = link->conn;
    bool is_ours = !conn_is_dormant(conn);
    if (is_ours) {
        deafness_lift(link);
        pump_leave(link);
        rule_thread_engage(link, false);
        readiness_withdraw(link);
        line_leave(link);
        atomic_fetch_sub(&link_count, 1);
    }
    dial_forget(link);
    input_forget_arrivals(link);
    options_forget(link);
    /* A process that takes the socket over learns from the list what it cannot carry on. */
    bool is_handed_on = link->output.host_closed && conn_may_be_shared(conn);
    flow_close(&link->flow);
    if (is_ours && !is_handed_on)
        slot_show_firings(conn);
    conn->link = NULL;
    atomic_store(&conn->edition, 0);
    atomic_store(&conn->linked, false);
    pool_give(link, sizeof *link);
}

void link_forked(struct link *link)
{
    atomic_fetch_add(&link_count, 1);
    pump_forked(link);
    readiness_forked(link);
    link->conn->plan.scope.unit_changes++; /* so that its firings are listed anew */
    line_forked(link);
    audit_begin(link);
}

void link_rebase(struct link *link)
{
    line_rebase(link);
    input_rebase(link);
    audit_begin(link);
}

void link_keep_error(struct conn *conn, int error)
{
    if (conn->link || (conn->state == CONN_OPEN && conn->plan.scope.snapshot &&
                       attachment.started && link_open(conn)))
        failure_set(conn->link, error);
}

void conn_claim_slot(struct conn *conn)
{
    if (slot_claim(conn) && conn->link)
        link_rebase(conn->link);
}

static void clear(struct conn *conn, bool socket_goes_on)
{
    struct scope *scope = &conn->plan.scope;
    if (conn->state == CONN_OPEN && !conn_is_dormant(conn))
        slot_count_closing(conn);
    conns_dormant -= conn->state != CONN_UNCONNECTED && conn_is_dormant(conn);
    bool had_link = conn->link;
    if (had_link)
        link_close(conn->link);
    slot_release(conn, socket_goes_on && (had_link || atomic_load(&conn_slot(conn)->has_draws)));
    if (scope->unix_path)
        pool_give((char *)scope->unix_path, strlen(scope->unix_path) + 1);
    plan_clear(&conn->plan);
    conn->state = CONN_UNCONNECTED;
    conn->followed_cuts = 0;
    conn->used = conn->calling = false;
    conn_decide(conn);
    atomic_store_explicit(&conn->is_handed_over, false, memory_order_relaxed);
    atomic_store(&conn->edition, 0);
}

void conn_disconnect(struct conn *conn)
{
    clear(conn, false);
}

void conn_destroy(struct conn *conn)
{
    epoll_entries_forget(conn, -1);
    clear(conn, conn_may_be_shared(conn));
    conn_free(conn);
}

void conns_forked(void)
{
    link_count = conns_dormant = 0;
    for (struct conn *conn = conn_first(); conn; conn = conn->next_ever) {
        conn->sleepers = NULL;
        conns_dormant += conn->state > CONN_UNCONNECTED;
        atomic_store(&conn->edition, 0);
        if (conn->state != CONN_FREE && !conn->descriptors) {
            own_close(&conn->fd);
            conn_destroy(conn);
        }
    }
}
