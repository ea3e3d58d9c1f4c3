#include "shim/io/dial.h"

#include "shim/conn/ends.h"
#include "shim/conn/slot.h"
#include "shim/io/failure.h"
#include "shim/runtime/pool.h"
#include "shim/wait/readiness.h"

static void fail(struct link *link, int error)
{
    link->dial.state = DIAL_FAILED;
    failure_set(link, error);
}

bool dial_hold(struct link *link, const struct socket_address *target)
{
    link->dial.target = pool_take(sizeof *target);
    if (!link->dial.target)
        return false;
    *link->dial.target = *target;
    link->dial.state = DIAL_HELD;
    return true;
}

struct socket_address dial_release(struct link *link)
{
    struct socket_address target = *link->dial.target;
    opening_redirect(&link->conn->plan, &target);
    if (link->conn->plan.scope.ends.is_stub)
        target = ends_loop_back(link->conn, &target);
    link->dial.state = DIAL_KERNEL;
    readiness_doubt(link);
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
    if (link->dial.state != DIAL_HELD && link->dial.state != DIAL_DUE)
        return NEVER;
    struct dial_verdict verdict = opening_judge(&conn->plan);
    if (verdict.due_ns > link_now_ns(link))
        return verdict.due_ns;
    if (verdict.error) {
        fail(link, verdict.error);
    } else if (conn->calling) {
        link->dial.state = DIAL_DUE;
    } else {
        struct socket_address target = dial_release(link);
        slot_before_dial(conn);
        int result = connect_without_waiting(conn->fd, &target);
        slot_after_dial(conn);
        if (result && result != -EINPROGRESS)
            fail(link, -result);
    }
    return NEVER;
}

void dial_forget(struct link *link)
{
    pool_give(link->dial.target, sizeof *link->dial.target);
    link->dial.target = NULL;
}

int dial_refusal(struct link *link, int afterwards)
{
    if (link->dial.state == DIAL_FAILED)
        return link->failure.error ? -failure_take(link) : afterwards;
    return link->dial.state == DIAL_KERNEL && (readiness_of_kernel(link) & POLLHUP) ? 0 : -EAGAIN;
}
