/* The host's first read or write on a conn that is undecided. Outside the guard. */
#ifndef SNAG_SHIM_CALLS_HOST_FIRST_H
#define SNAG_SHIM_CALLS_HOST_FIRST_H

#include "shim/calls/call.h"

static inline bool host_first_is_due(const struct conn *conn)
{
    return !LIKELY(!atomic_load_explicit(&conn->is_undecided, memory_order_relaxed));
}

/* Waits as the read would. Returns 0 if that is to go ahead, or else its negative errno. */
int host_first_read(struct conn *conn, int fd, int flags);

void host_first_write(struct conn *conn, int fd, struct cursor cursor);

#endif
