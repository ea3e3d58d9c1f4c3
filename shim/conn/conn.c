#include "shim/conn/conn.h"

#include "shim/background/rule_thread.h"
#include "shim/conn/slot.h"
#include "shim/drive/sweep.h"
#include "shim/io/backlog.h"
#include "shim/io/dial.h"
#include "shim/io/input.h"
#include "shim/runtime/pool.h"
#include "shim/wait/epoll_entry.h"

#include <string.h>

static struct {
    struct lock lock;
    struct conn *free;
    struct conn *_Atomic ever; /* only grows, so it is walked with no lock */
} registry;

struct connection_slot no_slot;
_Atomic uint32_t conns_dormant;

static struct conn *take_conn(void)
{
    lock_take(&registry.lock);
    struct conn *conn = registry.free;
    if (conn) {
        registry.free = conn->next_free;
    } else if ((conn = pool_take_zeroed(sizeof *conn))) {
        conn->slot = &no_slot;
        conn->next_ever = atomic_load(&registry.ever);
        atomic_store(&registry.ever, conn);
    }
    lock_drop(&registry.lock);
    return conn;
}

struct conn *conn_create(int fd, int family)
{
    struct conn *conn = take_conn();
    if (!conn) {
        attachment_untracked("out of memory: a connection passes untouched");
        return NULL;
    }
    lock_take(&conn->lock);
    conn->state = CONN_UNCONNECTED;
    conn->family = (uint8_t)family;
    conn->descriptors = 1;
    conn->waiters = 0;
    conn->is_unusual = conn->is_found = false;
    atomic_store_explicit(&conn->is_handed_on, false, memory_order_relaxed);
    conn->fd = fd;
    conn->cookie = 0;
    conn->forks = attachment.forks;
    conn->spawns = atomic_load(&attachment.spawns);
    atomic_store(&conn->reading, false);
    return conn;
}

/* Gives the plan a link if it needs one. Without one, the conn is idle. */
static void follow_plan(struct conn *conn)
{
    if (conn->link)
        flow_follow_plan(&conn->link->flow);
    else if (plan_is_busy(&conn->plan) && !link_open(conn))
        plan_obstruct(&conn->plan, "out of memory");
}

/* A conn that waits for a window, or for a daemon, has to look at the clock at each use. */
static void mark_idle(struct conn *conn)
{
    uint64_t edition = 0;
    if (conn->state == CONN_OPEN && attachment.started) {
        edition = attachment_edition_of(conn->plan.scope.snapshot);
        uint64_t due_ns = edition ? conn->plan.next_edge_ns : conn->plan.scope.now_ns + RETRY_NS;
        if (due_ns != NEVER) {
            edition = 0;
            sweep_expect(due_ns);
        }
    }
    atomic_store(&conn->idle_edition, edition);
}

static void update_plan(struct conn *conn, struct snapshot *snapshot, enum plan_moment moment)
{
    slot_claim(conn);
    plan_update(&conn->plan, snapshot, moment);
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
    if (!conn->link && slot_is_busy(slot))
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
        conn->link->noticed = true;
    rule_thread_review(conn->fd);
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
    if (conn_is_dormant(conn))
        awaken(conn);
    if (conn->state == CONN_DIALLING)
        dial_check(conn);
    if (conn->state == CONN_UNCONNECTED || !attachment.started)
        return;

    scope->now_ns = now_ns();
    struct snapshot *newer = attachment_newer_snapshot(scope->snapshot, scope->now_ns);
    if (newer || (scope->snapshot && scope->now_ns >= conn->plan.next_edge_ns))
        update_plan(conn, newer ? newer : scope->snapshot,
                    conn->state == CONN_OPEN ? PLAN_OPEN : PLAN_DIALLING);
    else
        slot_keep(conn);
    snapshot_release(newer);
    follow_slot(conn);
}

struct conn *conn_update(int fd, bool is_socket)
{
    struct conn *conn = is_socket ? conn_tracked_socket(fd) : conn_tracked(fd);
    if (!conn || conn_is_idle(conn) || (atomic_load(&conn->linked) && !atomic_load(&conns_dormant)))
        return conn;
    conn_find_daemon();
    if (conn_enter(conn, fd)) {
        if (conn->state != CONN_UNCONNECTED)
            rule_thread_review(fd);
        conn_leave(conn);
    }
    return conn;
}

/* Takes every conn off a dead daemon's board, unless that still has input for one. */
static bool detach_all(void)
{
    for (struct conn *conn = registry.ever; conn; conn = conn->next_ever)
        if (conn->link && !conn_is_dormant(conn) && backlog_put_back_bytes(conn->link))
            return false;
    for (struct conn *conn = registry.ever; conn; conn = conn->next_ever) {
        atomic_store(&conn->idle_edition, 0);
        scope_forget_firings(&conn->plan.scope);
        slot_forget(conn);
    }
    return true;
}

void conn_find_daemon(void)
{
    if (attachment_retry(detach_all))
        sweep_now();
}

bool conn_any(void)
{
    return atomic_load(&registry.ever) != NULL;
}

void conn_obstruct(struct conn *conn, const char *reason)
{
    plan_obstruct(&conn->plan, reason);
    slot_show_obstacle(conn);
    if (conn->link) {
        flow_follow_plan(&conn->link->flow);
        input_give_back(conn->link);
    }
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
    atomic_store(&conn->idle_edition, 0);
}

void conn_disconnect(struct conn *conn)
{
    clear(conn, false);
}

void conn_destroy(struct conn *conn)
{
    epoll_entries_forget(conn, -1);
    clear(conn, conn_may_be_shared(conn));
    conn->state = CONN_FREE;
    atomic_fetch_add(&conn->serial, 1);
    lock_take(&registry.lock);
    conn->next_free = registry.free;
    registry.free = conn;
    lock_drop(&registry.lock);
}

static void refresh_for_host(struct conn *conn)
{
    conn_refresh(conn);
    if (conn->link)
        conn->link->kernel_ready_stale = conn->link->noticed = true;
}

bool conn_enter(struct conn *conn, int fd)
{
    if (!guard_enter())
        return false;
    lock_take(&conn->lock);
    if (table_get(fd, ENTRY_CONN) != conn) {
        lock_drop(&conn->lock);
        guard_leave();
        return false;
    }
    refresh_for_host(conn);
    return true;
}

bool conn_return(struct conn *conn, uint32_t serial)
{
    guard_return();
    lock_take(&conn->lock);
    if (atomic_load(&conn->serial) != serial || !conn->descriptors)
        return false;
    refresh_for_host(conn);
    return true;
}

void conn_leave(struct conn *conn)
{
    if (conn->state != CONN_FREE && !conn_is_dormant(conn)) {
        if (conn->link)
            link_settle(conn->link);
        if (!conn->link)
            mark_idle(conn);
    }
    lock_drop(&conn->lock);
    guard_leave();
}

void conns_forked(void)
{
    link_count = conns_dormant = 0;
    for (struct conn *conn = atomic_load(&registry.ever); conn; conn = conn->next_ever) {
        conn->sleepers = NULL;
        conns_dormant += conn->state > CONN_UNCONNECTED;
        atomic_store(&conn->idle_edition, 0);
        if (conn->state != CONN_FREE && !conn->descriptors) {
            own_close(&conn->fd);
            conn_destroy(conn);
        }
    }
}

bool conn_each(void (*visit)(struct conn *conn, void *context), void *context)
{
    for (struct conn *conn = atomic_load(&registry.ever); conn; conn = conn->next_ever) {
        if (!guard_enter())
            return false;
        lock_take(&conn->lock);
        /* A close from a signal handler that interrupted the shim leaves its conn behind. */
        if (conn->state > CONN_UNCONNECTED && conn->descriptors &&
            table_get(conn->fd, ENTRY_CONN) != conn)
            conn_destroy(conn);
        if (conn->state > CONN_UNCONNECTED && !conn_is_dormant(conn))
            visit(conn, context);
        conn_leave(conn);
    }
    return true;
}

void conn_each_quietly(void (*visit)(struct conn *conn, void *context), void *context)
{
    for (struct conn *conn = atomic_load(&registry.ever); conn; conn = conn->next_ever) {
        if (!guard_enter())
            return;
        lock_take(&conn->lock);
        if (conn->state > CONN_UNCONNECTED && !conn_is_dormant(conn))
            visit(conn, context);
        lock_drop(&conn->lock);
        guard_leave();
    }
}
