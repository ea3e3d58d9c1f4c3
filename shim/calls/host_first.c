#include "shim/calls/host_first.h"

#include "shim/drive/handover.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/visit.h"
#include "shim/wait/readiness.h"

/* No thread may sleep in the kernel on a socket that another could hand over meanwhile. */
static int await_input(struct call *call)
{
    struct conn *conn = call->conn;
    if (!libc_is_alone() || link_is_gated(conn->link) || !call_blocks(call))
        return call_wait(call);
    conn_leave(conn);
    ssize_t size = from_libc(REAL(recv)(call->fd, &(char){0}, 1, MSG_PEEK));
    if (!conn_return(conn, call->serial))
        return -EBADF;
    if (kernel_ends_connection(size))
        link_keep_error(conn, (int)-size);
    return size == -EINTR || size == -EAGAIN ? (int)size : 0;
}

static bool is_pending(struct conn *conn)
{
    if (atomic_load(&conn->is_undecided) && conn->state == CONN_OPEN)
        handover_look(conn);
    return atomic_load(&conn->is_undecided) && conn->state == CONN_OPEN;
}

OUT_OF_LINE int host_first_read(struct conn *conn, int fd, int flags)
{
    struct call call = {conn, fd, flags, SO_RCVTIMEO, 0, 0};
    if ((flags & (MSG_OOB | MSG_ERRQUEUE)) || !call_enter(&call))
        return 0;
    int error = 0;
    while (!error && is_pending(conn))
        error = await_input(&call);
    if (error == -EAGAIN && conn->link)
        readiness_note_refusal(conn->link);
    conn_leave(conn);
    return error;
}

OUT_OF_LINE void host_first_write(struct conn *conn, int fd, struct cursor cursor)
{
    char first[OPENER_BYTES];
    size_t size = 0;
    for (struct iovec run;
         size < sizeof first && (run = cursor_next(&cursor, sizeof first - size)).iov_len;
         size += run.iov_len)
        memcpy(first + size, run.iov_base, run.iov_len);
    struct call call = {conn, fd, 0, SO_SNDTIMEO, 0, 0};
    if (!call_enter(&call))
        return;
    if (atomic_load(&conn->is_undecided) && conn->state == CONN_OPEN)
        handover_decide(conn, conn->out, (struct text){first, size});
    conn_leave(conn);
}
