#include "shim/io/deafness.h"

#include "core/stream/closing.h"
#include "shim/conn/slot.h"
#include "shim/io/failure.h"
#include "shim/runtime/kernel.h"
#include "shim/runtime/sandbox.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>

/* How long Linux sends again before it gives up, by default. */
#define RESENDING_NS (924600 * NS_PER_MS)

static void set_least_hops(const struct conn *conn, int hops)
{
    REAL(setsockopt)(conn->fd, IPPROTO_IP, IP_MINTTL, &hops, sizeof hops);
    if (conn->family == AF_INET6)
        REAL(setsockopt)(conn->fd, IPPROTO_IPV6, IPV6_MINHOPCOUNT, &hops, sizeof hops);
}

void deafness_lift(struct link *link)
{
    struct conn *conn = link->conn;
    bool was_deaf = atomic_load(&conn_slot(conn)->is_deaf) && slot_is_real(conn) &&
                    atomic_exchange(&conn_slot(conn)->is_deaf, false);
    if ((was_deaf || link->deafness.is_deaf) && sandbox_allows(NEED_HOPS) &&
        kernel_cookie(conn->fd) == conn->cookie)
        set_least_hops(conn, 0);
    link->deafness = (struct deafness_state){0};
}

static uint64_t begin(struct link *link)
{
    struct conn *conn = link->conn;
    uint64_t now = link_now_ns(link);
    if (now < link->deafness.since_ns + DEAF_PATIENCE_NS &&
        (link_output(link)->queue.ready_bytes || kernel_count(conn->fd, SIOCOUTQ)))
        return now + RESET_POLL_NS;
    link->deafness.is_deaf = true;
    if (!sandbox_allows(NEED_HOPS)) {
        scope_report(&conn->plan.scope, EVENT_NOTICE, NULL,
                     "the program's seccomp filter lets keep-alives pass on a dead link" USE_RELAY);
        return NEVER;
    }
    if (slot_is_real(conn))
        atomic_store(&conn_slot(conn)->is_deaf, true);
    set_least_hops(conn, DEAF_HOPS);
    return NEVER;
}

/* The kernel has not been given what the host wrote, so its timeout is acted out. */
static uint64_t advance_resending(struct link *link)
{
    struct conn *conn = link->conn;
    const struct segment *unsent = link_output(link)->queue.waiting;
    if (!unsent)
        return NEVER;
    int limit_ms = kernel_option(conn->fd, IPPROTO_TCP, TCP_USER_TIMEOUT);
    if (limit_ms <= 0 && !link->deafness.is_told &&
        kernel_option(conn->fd, SOL_SOCKET, SO_KEEPALIVE) > 0)
        scope_report(&conn->plan.scope, EVENT_NOTICE, NULL,
                     "the program has written to a dead link: on a real one, its keep-alives would "
                     "now wait for 15 minutes of resending, unless it set TCP_USER_TIMEOUT");
    link->deafness.is_told = true;
    link->deafness.due_ns = greatest(unsent->stamp.offered_ns, link->deafness.since_ns) +
                            (limit_ms > 0 ? (uint64_t)limit_ms * NS_PER_MS : RESENDING_NS);
    if (link_now_ns(link) < link->deafness.due_ns)
        return link->deafness.due_ns;
    failure_time_out(link);
    return link_now_ns(link);
}

uint64_t deafness_advance(struct link *link)
{
    if (!flow_is_dead(&link->flow)) {
        deafness_lift(link);
        return NEVER;
    }
    if (link->conn->family == AF_UNIX)
        return NEVER;
    link->deafness.since_ns = link->deafness.since_ns ?: link_now_ns(link);
    uint64_t next_ns = link->deafness.is_deaf ? NEVER : begin(link);
    return least(next_ns, advance_resending(link));
}
