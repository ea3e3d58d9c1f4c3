#include "shim/calls/host_dial.h"

#include "shim/calls/call.h"
#include "shim/calls/descriptors.h"
#include "shim/conn/slot.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/drive/visit.h"
#include "shim/io/dial.h"
#include "shim/io/obstacle.h"

static void hold(struct call *call, const struct socket_address *target)
{
    struct conn *conn = call->conn;
    struct link *link = conn->link;
    struct dial_verdict verdict = opening_judge(&conn->plan);
    if (!link || !verdict.intervenes)
        return;
    /* A Unix socket has no dial in progress that a caller could wait for. */
    if (conn->family == AF_UNIX && verdict.due_ns > link_now_ns(link) && !call_blocks(call))
        opening_emulate(&conn->plan);
    else if (!dial_hold(link, target))
        obstacle_raise(conn, "out of memory");
}

/* Returns 0 once the caller is to dial `*target`. */
static int await_turn(struct call *call, struct socket_address *target, bool repeated)
{
    struct conn *conn = call->conn;
    int result = 0;
    while (!result && conn->link && conn->link->dial.state != DIAL_KERNEL) {
        struct link *link = conn->link;
        dial_advance(link);
        if (link->dial.state == DIAL_DUE)
            *target = dial_release(link);
        else if (link->dial.state == DIAL_HELD)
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
    slot_before_dial(call->conn);
    conn_leave(call->conn);
    int result = (int)from_libc(REAL(connect)(call->fd, &target->any, target->size));
    if (!conn_return(call->conn, call->serial))
        return result ?: -EBADF;
    slot_after_dial(call->conn);
    return result;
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
        conn_establish(conn);
    else if (!goes_on || conn->family == AF_UNIX)
        conn_disconnect(conn);
    return result;
}

/* False if the dial is not one to track. */
static bool begin(struct call *call, const struct socket_address *target)
{
    struct conn *conn = call->conn;
    if (conn->state != CONN_UNCONNECTED || conn->is_handed_over ||
        !address_is_whole(target, conn->family))
        return false;
    if (!ends_of_dialled(conn, target)) {
        descriptors_ignore(conn);
        return false;
    }
    conn_open(conn, PLAN_DIALLING);
    hold(call, target);
    return true;
}

int host_dial(struct conn *conn, int fd, const struct socket_address *target)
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

int host_dial_for_send(struct conn *conn, int fd, const struct socket_address *target, int flags)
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

bool host_dial_foresee_name(struct conn *conn, int fd, struct socket_address *own)
{
    if (!conn_enter(conn, fd))
        return false;
    const struct link *link = conn->link;
    bool is_held = link && link->dial.target && conn->family != AF_UNIX;
    if (is_held)
        ends_foresee_own(conn, link->dial.target, own);
    conn_leave(conn);
    return is_held;
}
