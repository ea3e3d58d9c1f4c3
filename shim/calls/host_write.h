/* Where all the write-like calls meet, when a conn has a link. Outside the guard.
 *
 * Results are as the kernel's: a size, or a negative errno, with SIGPIPE where it would be sent. */
#ifndef SNAG_SHIM_CALLS_HOST_WRITE_H
#define SNAG_SHIM_CALLS_HOST_WRITE_H

#include "shim/calls/call.h"

/* Whether the host may write to the kernel itself, on a conn from conn_current. */
static inline bool host_write_is_direct(const struct conn *conn)
{
    return LIKELY(!atomic_load_explicit(&conn->linked, memory_order_relaxed) &&
                  !atomic_load_explicit(&conn_slot(conn)->line, memory_order_acquire) &&
                  !atomic_load_explicit(&conn_slot(conn)->owes_fin, memory_order_relaxed));
}

ssize_t host_write(struct conn *conn, int fd, const struct msghdr *message, int flags);

/* The host is about to use the socket where the shim cannot see it. Ends all faults for `reason`,
 * and waits for the queued bytes, of any process, to go first. */
void host_write_give_up(struct conn *conn, int fd, const char *reason);

/* Corrects the kernel's answer to SIOCOUTQ or SIOCOUTQNSD. */
void host_write_count(struct conn *conn, int fd, unsigned long request, int *count);

#endif
