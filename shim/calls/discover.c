#include "shim/calls/discover.h"

#include "shim/background/rule_thread.h"
#include "shim/conn/ends.h"
#include "shim/conn/slot.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/drive/sweep.h"
#include "shim/drive/visit.h"

/* A socket may come more than once, as it does under inetd. */
static bool join_twin(int fd, uint64_t cookie)
{
    for (int twin = 0, end = table_end(); cookie && twin < end; twin++) {
        const struct conn *conn = table_get(twin, ENTRY_CONN);
        if (conn && conn->cookie == cookie)
            return twin == fd || conn_duplicate(fd, twin);
    }
    return false;
}

/* The process that read a request keeps what was drawn for it. */
static void report_firings_left_behind(struct conn *conn, const uint16_t active[STACK_MAX])
{
    struct scope *scope = &conn->plan.scope;
    const struct ruleset *set = scope->snapshot ? scope->snapshot->set : NULL;
    for (uint32_t i = 0; set && *active && i < set->rule_count; i++)
        for (int k = 0; k < STACK_MAX && set->rules[i].unit != UNIT_CONNECTION; k++)
            if (active[k] == set->rules[i].counter + 1)
                scope_skipped(
                    scope, &set->rules[i],
                    "another process has taken the connection over in mid-exchange" USE_RELAY);
}

/* Returns the new conn, locked, or NULL. */
static struct conn *classify(int fd)
{
    int family = kernel_option(fd, SOL_SOCKET, SO_DOMAIN);
    if ((family < 0 && errno == EBADF) || !attachment_is_mine())
        return NULL;
    bool tracked = family >= 0 && ends_are_of_tracked_socket(fd, family) &&
                   !kernel_option(fd, SOL_SOCKET, SO_ACCEPTCONN);
    uint64_t cookie = tracked ? kernel_cookie(fd) : 0;
    struct conn *conn = tracked && !join_twin(fd, cookie) ? conn_create(fd, family) : NULL;
    if (!conn) {
        table_classify(fd, ENTRY_IGNORED);
        return NULL;
    }
    conn->cookie = cookie;
    conn->is_unusual = conn->is_found = true;
    conn->spawns--; /* whoever passed it on may still have it */

    const struct connection_slot *slot = slot_find(cookie);
    uint16_t active[STACK_MAX] = {0};
    for (int i = 0; slot && i < STACK_MAX; i++)
        active[i] = atomic_load(&slot->active[i]);
    struct socket_address peer = {.size = sizeof peer.storage};
    bool connected = ends_learn_peer(fd, family, &peer);
    if (slot && slot->ends.engine == ENGINE_RELAY) {
        ends_keep(conn, &slot->ends);
        connected = false;
    }
    if ((connected && !ends_of_found(conn, &peer, slot ? slot->ends.side : SIDE_ANY)) ||
        !table_classify(fd, entry_of(ENTRY_CONN, conn))) {
        table_classify(fd, ENTRY_IGNORED);
        conn_destroy(conn);
    } else if (connected) {
        if (slot && slot->ends.is_stub)
            conn->plan.scope.ends = slot->ends;
        conn_open(conn, PLAN_FOUND);
        report_firings_left_behind(conn, active);
    }
    return conn;
}

struct conn *conn_discover(int fd)
{
    if (!attachment.started || !guard_enter())
        return NULL;
    struct conn *conn = classify(fd);
    if (conn)
        conn_leave(conn);
    else
        guard_leave();
    return table_get(fd, ENTRY_CONN);
}

struct conn *conn_update(int fd, bool is_socket)
{
    struct conn *conn = is_socket ? conn_tracked_socket(fd) : conn_tracked(fd);
    if (!conn || conn_is_idle(conn) || (atomic_load(&conn->linked) && !atomic_load(&conns_dormant)))
        return conn;
    sweep_find_daemon();
    if (conn_enter(conn, fd)) {
        if (conn->state != CONN_UNCONNECTED)
            rule_thread_review(fd);
        conn_leave(conn);
    }
    return conn;
}
