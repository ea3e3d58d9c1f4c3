#include "shim/conn.h"

#include "shim/dial.h"
#include "shim/link.h"
#include "shim/pool.h"
#include "shim/slot.h"
#include "shim/watch.h"
#include "shim/watcher.h"

#include <string.h>

static struct {
    struct lock lock;
    struct conn *free;
    struct conn *_Atomic ever; /* only grows, so it is walked with no lock */
} registry;

static struct conn *take_conn(void)
{
    lock_take(&registry.lock);
    struct conn *conn = registry.free;
    if (conn) {
        registry.free = conn->next_free;
    } else if ((conn = pool_take_zeroed(sizeof *conn))) {
        slot_release(conn);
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
        session_untracked("out of memory: a connection passes untouched");
        return NULL;
    }
    lock_take(&conn->lock);
    conn->state = CONN_UNCONNECTED;
    conn->family = (uint8_t)family;
    conn->descriptors = 1;
    conn->waiters = 0;
    conn->fd = fd;
    conn->forks = session.forks;
    conn->spawns = atomic_load(&session.spawns);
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

static void mark_idle(struct conn *conn)
{
    const struct rules *rules = conn->plan.scope.rules;
    uint32_t generation = rules ? rules->set->generation : UINT32_MAX;
    atomic_store(&conn->idle_generation, conn->state == CONN_OPEN && !conn->link ? generation : 0);
}

static void update_plan(struct conn *conn, struct rules *rules, enum plan_moment moment)
{
    slot_claim(conn, rules);
    plan_update(&conn->plan, rules, moment);
    follow_plan(conn);
    if (slot_take_cut_request(conn) && (conn->link || link_open(conn))) {
        scope_report(&conn->plan.scope, EVENT_CUT, NULL, NULL);
        flow_cut(&conn->link->flow, CUT_RESET, DOWN);
    }
}

void conn_open(struct conn *conn, enum plan_moment moment)
{
    struct scope *scope = &conn->plan.scope;
    conn->state = moment == PLAN_DIALLING ? CONN_DIALLING : CONN_OPEN;
    conn->plan.seen_ns = scope->now_ns = now_ns();
    session_explain();
    watcher_start(conn->fd);

    struct rules *newer = session_newer_rules(scope->rules, scope->now_ns);
    if (newer || scope->rules)
        update_plan(conn, newer ? newer : scope->rules, moment);
    rules_release(newer);
    if (conn->state == CONN_OPEN)
        slot_count_opening(conn);
    if (conn->link)
        conn->link->noticed = true;
}

/* The first use in a forked child makes the conn its own. */
static void awaken(struct conn *conn)
{
    conn->forks = session.forks;
    conn->calling = false;
    conn->waiters = 0;
    atomic_store(&conn->reading, false);
    if (conn->link)
        link_forked(conn->link);
    if (conn->state != CONN_UNCONNECTED)
        watcher_start(conn->fd);
}

void conn_refresh(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    if (conn_is_dormant(conn))
        awaken(conn);
    if (conn->state == CONN_DIALLING)
        dial_check(conn);
    if (conn->state == CONN_UNCONNECTED)
        return;

    scope->now_ns = now_ns();
    struct rules *newer = session_newer_rules(scope->rules, scope->now_ns);
    if (newer || (scope->rules && scope->now_ns >= conn->plan.next_edge_ns))
        update_plan(conn, newer ? newer : scope->rules,
                    conn->state == CONN_OPEN ? PLAN_OPEN : PLAN_DIALLING);
    rules_release(newer);
}

void conn_obstruct(struct conn *conn, const char *reason)
{
    plan_obstruct(&conn->plan, reason);
    if (conn->link)
        flow_follow_plan(&conn->link->flow);
}

void conn_disconnect(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    if (conn->state == CONN_OPEN && !conn_is_dormant(conn))
        slot_count_closing(conn);
    if (conn->link)
        link_close(conn->link);
    slot_release(conn);
    if (scope->unix_path)
        pool_give((char *)scope->unix_path, strlen(scope->unix_path) + 1);
    plan_clear(&conn->plan);
    conn->state = CONN_UNCONNECTED;
    conn->board = NULL;
    conn->used = conn->calling = false;
    atomic_store(&conn->idle_generation, 0);
}

void conn_destroy(struct conn *conn)
{
    watches_forget(conn, -1);
    conn_disconnect(conn);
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
    for (struct conn *conn = atomic_load(&registry.ever); conn; conn = conn->next_ever) {
        conn->sleepers = NULL;
        atomic_store(&conn->idle_generation, 0);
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
