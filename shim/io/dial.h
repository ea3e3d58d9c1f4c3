/* `connect`, `connect_delay` and `redirect`.
 *
 * A dial under one of them is held before the kernel hears of it. When it is due, a blocked caller
 * dials for itself, and for any other the pump does. */
#ifndef SNAG_SHIM_IO_DIAL_H
#define SNAG_SHIM_IO_DIAL_H

#include "core/stream/opening.h"
#include "shim/conn/ends.h"
#include "shim/conn/link.h"

/* Does what connect does, and returns 0 or a negative errno. Outside the guard. */
int dial_connect(struct conn *conn, int fd, const struct socket_address *target);

/* For a send with MSG_FASTOPEN, which dials. Returns 0 if the kernel is to do that, 1 if the shim
 * has and an ordinary send is to follow, or else a negative errno. Outside the guard. */
int dial_for_send(struct conn *conn, int fd, const struct socket_address *target, int flags);

/* The address that the socket will have, if its dial is held. Outside the guard. */
bool dial_foresee_name(struct conn *conn, int fd, struct socket_address *own);

/* The rest is for use with the conn locked. */

/* Opens a dialling conn if the kernel has established it. */
void dial_check(struct conn *conn);

/* Returns when to call again, or NEVER. */
uint64_t dial_advance(struct link *link);

/* What a read or write gets on a dialling link: -EAGAIN, the dial's error, or if that was told
 * already, `afterwards`. 0 if the kernel is to answer. */
int dial_refusal(struct link *link, int afterwards);

void dial_forget(struct link *link);

#endif
