/* Where all the read-like calls meet, when a conn is not idle. Outside the guard.
 *
 * Results are as the kernel's: a size, or a negative errno. */
#ifndef SNAG_SHIM_INBOUND_H
#define SNAG_SHIM_INBOUND_H

#include "shim/call.h"

/* Whether the host may read from the kernel itself. If so, inbound_end_idle must follow. */
static inline bool inbound_begin_idle(struct conn *conn)
{
    if (!conn_is_idle(conn))
        return false;
    atomic_store(&conn->reading, true);
    if (LIKELY(atomic_load(&conn->idle_generation))) /* or else a link has just been made */
        return true;
    atomic_store(&conn->reading, false);
    return false;
}

/* False if the rules changed during the call, whose result must then go to inbound_resume. */
static inline bool inbound_end_idle(struct conn *conn, ssize_t size, int flags)
{
    if (!conn_is_idle(conn))
        return false;
    atomic_store_explicit(&conn->reading, false, memory_order_release);
    conn_count_received(conn, flags & MSG_PEEK ? 0 : size);
    return true;
}

ssize_t inbound_read(struct conn *conn, int fd, struct msghdr *message, int flags);
ssize_t inbound_resume(struct conn *conn, int fd, struct msghdr *message, int flags,
                       ssize_t result);

/* Corrects the kernel's answer to FIONREAD. */
void inbound_count(struct conn *conn, int fd, int *count);

#endif
