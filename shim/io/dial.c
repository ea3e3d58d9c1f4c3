#include "shim/io/dial.h"

#include "shim/calls/call.h"
#include "shim/calls/descriptors.h"
#include "shim/runtime/pool.h"

static void fail(struct link *link, int error)
{
    link->dial = DIAL_FAILED;
    link->error = error;
}

static struct socket_address release_target(struct link *link)
{
    struct conn *conn = link->conn;
    struct socket_address target = *link->target;
    struct firing *firing = opening_judge(&conn->plan).redirect;
    if (firing && ends_redirect(&target, firing->snapshot->set, firing->step))
        firing_applied(conn->plan.unit, firing);
    else if (firing)
        firing_skipped(conn->plan.unit, firing,
                       "redirect: the socket is of another address family");
    link->dial = DIAL_KERNEL;
    link->kernel_ready_stale = true;
    dial_forget(link);
    return target;
}

/* The host may have made the socket blocking again, and O_NONBLOCK is its own. */
static int connect_without_waiting(int fd, const struct socket_address *target)
{
    struct timeval own;
    socklen_t size = sizeof own;
    bool blocks = kernel_blocks(fd) && !REAL(getsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &own, &size);
    if (blocks)
        REAL(setsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0, 1}, size);
    int result = (int)from_libc(REAL(connect)(fd, &target->any, target->size));
    if (blocks)
        REAL(setsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &own, size);
    return result;
}

uint64_t dial_advance(struct link *link)
{
    struct conn *conn = link->conn;
    if (link->dial != DIAL_HELD && link->dial != DIAL_DUE)
        return NEVER;
    struct dial_verdict verdict = opening_judge(&conn->plan);
    if (verdict.due_ns > link_now_ns(link))
        return verdict.due_ns;
    if (verdict.error) {
        fail(link, verdict.error);
    } else if (conn->calling) {
        link->dial = DIAL_DUE;
    } else {
        struct socket_address target = release_target(link);
        int result = connect_without_waiting(conn->fd, &target);
        if (result && result != -EINPROGRESS)
            fail(link, -result);
        dial_check(conn);
    }
    return NEVER;
}

void dial_forget(struct link *link)
{
    pool_give(link->target, sizeof *link->target);
    link->target = NULL;
}

static void establish(struct conn *conn)
{
    ends_learn_client_port(conn);
    opening_finish(&conn->plan);
    conn_open(conn, PLAN_OPENING);
}

void dial_check(struct conn *conn)
{
    struct socket_address peer = {.size = sizeof peer.storage};
    if (!conn->calling && (!conn->link || conn->link->dial == DIAL_KERNEL) && attachment.started &&
        getpeername(conn->fd, &peer.any, &peer.size) == 0)
        establish(conn);
}

int dial_refusal(struct link *link, int afterwards)
{
    if (link->dial == DIAL_FAILED)
        return link->error ? -link_take_error(link) : afterwards;
    return link->dial == DIAL_KERNEL && (link_kernel_ready(link) & POLLHUP) ? 0 : -EAGAIN;
}

static void hold(struct call *call, const struct socket_address *target)
{
    struct conn *conn = call->conn;
    struct link *link = conn->link;
    struct dial_verdict verdict = opening_judge(&conn->plan);
    if (!link || !verdict.intervenes)
        return;
    /* A Unix socket has no dial in progress that a caller could wait for. */
    if (conn->family == AF_UNIX && verdict.due_ns > link_now_ns(link) && !call_blocks(call)) {
        opening_emulate(&conn->plan);
    } else if ((link->target = pool_take(sizeof *target))) {
        *link->target = *target;
        link->dial = DIAL_HELD;
    } else {
        conn_obstruct(conn, "out of memory");
    }
}

/* Returns 0 once the caller is to dial `*target`. */
static int await_turn(struct call *call, struct socket_address *target, bool repeated)
{
    struct conn *conn = call->conn;
    int result = 0;
    while (!result && conn->link && conn->link->dial != DIAL_KERNEL) {
        struct link *link = conn->link;
        dial_advance(link);
        if (link->dial == DIAL_DUE)
            *target = release_target(link);
        else if (link->dial == DIAL_HELD)
            result = call_wait(call);
        else if (repeated || conn->family == AF_UNIX || call_blocks(call))
            result = dial_refusal(link, -ECONNABORTED);
        else
            result = -EAGAIN;
    }
    if (result == -EAGAIN && conn->family != AF_UNIX)
        return repeated ? -EALREADY : -EINPROGRESS;
    return result;
}

static int dial_in_kernel(struct call *call, const struct socket_address *target)
{
    conn_leave(call->conn);
    int result = (int)from_libc(REAL(connect)(call->fd, &target->any, target->size));
    return conn_return(call->conn, call->serial) || result ? result : -EBADF;
}

static bool is_whole(const struct conn *conn, const struct socket_address *target)
{
    socklen_t least_size = conn->family == AF_INET    ? sizeof target->v4
                           : conn->family == AF_INET6 ? offsetof(struct sockaddr_in6, sin6_scope_id)
                                                      : sizeof(sa_family_t);
    return target->any.sa_family == conn->family && target->size >= least_size;
}

static int dial(struct call *call, struct socket_address target, bool repeated)
{
    struct conn *conn = call->conn;
    conn->calling = true;
    int result = await_turn(call, &target, repeated);
    if (!result)
        result = dial_in_kernel(call, &target);
    if (atomic_load(&conn->serial) != call->serial || conn->state != CONN_DIALLING)
        return result;

    conn->calling = false;
    bool goes_on = result == -EINPROGRESS || result == -EALREADY || result == -EINTR;
    if (!result || result == -EISCONN)
        establish(conn);
    else if (!goes_on || conn->family == AF_UNIX)
        conn_disconnect(conn);
    return result;
}

/* False if the dial is not one to track. */
static bool begin(struct call *call, const struct socket_address *target)
{
    struct conn *conn = call->conn;
    if (conn->state != CONN_UNCONNECTED || !is_whole(conn, target))
        return false;
    if (!ends_of_dialled(conn, target)) {
        descriptors_ignore(conn);
        return false;
    }
    conn_open(conn, PLAN_DIALLING);
    hold(call, target);
    return true;
}

int dial_connect(struct conn *conn, int fd, const struct socket_address *target)
{
    struct call call = {conn, fd, .timeout_option = SO_SNDTIMEO};
    if (!call_enter(&call))
        return (int)from_libc(REAL(connect)(fd, &target->any, target->size));
    if (target->any.sa_family == AF_UNSPEC && conn->family != AF_UNIX)
        conn_disconnect(conn);

    bool repeated = conn->state == CONN_DIALLING;
    if (!repeated && !begin(&call, target)) {
        conn_leave(conn);
        return (int)from_libc(REAL(connect)(fd, &target->any, target->size));
    }
    int result = dial(&call, *target, repeated);
    conn_leave(conn);
    return result;
}

int dial_for_send(struct conn *conn, int fd, const struct socket_address *target, int flags)
{
    struct call call = {conn, fd, flags, .timeout_option = SO_SNDTIMEO};
    if (conn->family == AF_UNIX || !call_enter(&call))
        return 0;
    int result = 0;
    if (begin(&call, target) && conn->link)
        result = dial(&call, *target, false) ?: 1;
    conn_leave(conn);
    return result;
}

bool dial_foresee_name(struct conn *conn, int fd, struct socket_address *own)
{
    if (!conn_enter(conn, fd))
        return false;
    const struct link *link = conn->link;
    bool is_held = link && link->target && conn->family != AF_UNIX;
    if (is_held)
        ends_foresee_own(conn, link->target, own);
    conn_leave(conn);
    return is_held;
}
