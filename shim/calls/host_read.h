/* Where all the read-like calls meet, when a conn has a link. Outside the guard.
 *
 * Results are as the kernel's: a size, or a negative errno. */
#ifndef SNAG_SHIM_CALLS_HOST_READ_H
#define SNAG_SHIM_CALLS_HOST_READ_H

#include "shim/calls/call.h"

/* Whether the host may read from the kernel itself, on a conn from conn_current. If so,
 * host_read_end_idle must follow. */
static inline bool host_read_begin_idle(struct conn *conn)
{
    if (atomic_load_explicit(&conn->linked, memory_order_relaxed))
        return false;
    atomic_store(&conn->reading, true);
    if (LIKELY(!atomic_load(&conn->linked))) /* or else a link has just been made */
        return true;
    atomic_store(&conn->reading, false);
    return false;
}

/* False if the rules may have changed during the call, whose result must then go to
 * host_read_resume. */
static inline bool host_read_end_idle(struct conn *conn, ssize_t size, int flags)
{
    if (!conn_is_idle(conn))
        return false;
    atomic_store_explicit(&conn->reading, false, memory_order_release);
    conn_count_received(conn, flags & MSG_PEEK ? 0 : size);
    return true;
}

ssize_t host_read(struct conn *conn, int fd, struct msghdr *message, int flags);
ssize_t host_read_resume(struct conn *conn, int fd, struct msghdr *message, int flags,
                         ssize_t result);

/* In place of host_read_resume, for bytes that the host has to have as they are. Keeps errno. */
void host_read_pass(struct conn *conn, int fd, ssize_t size);

/* Corrects the kernel's answer to FIONREAD. */
void host_read_count(struct conn *conn, int fd, int *count);

#endif
