/* The calls that dial. Outside the guard. */
#ifndef SNAG_SHIM_CALLS_HOST_DIAL_H
#define SNAG_SHIM_CALLS_HOST_DIAL_H

#include "shim/conn/ends.h"

/* Does what connect does, and returns 0 or a negative errno. */
int host_dial(struct conn *conn, int fd, const struct socket_address *target);

/* For a send with MSG_FASTOPEN, which dials. Returns 0 if the kernel is to do that, 1 if the shim
 * has and an ordinary send is to follow, or else a negative errno. */
int host_dial_for_send(struct conn *conn, int fd, const struct socket_address *target, int flags);

/* The address that the socket will have, if its dial is held. */
bool host_dial_foresee_name(struct conn *conn, int fd, struct socket_address *own);

#endif
