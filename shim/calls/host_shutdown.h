/* shutdown, on a conn that has a link. Outside the guard. */
#ifndef SNAG_SHIM_CALLS_HOST_SHUTDOWN_H
#define SNAG_SHIM_CALLS_HOST_SHUTDOWN_H

#include "shim/conn/conn.h"

/* The FIN waits behind the bytes. Returns 0 or a negative errno. */
int host_shutdown(struct conn *conn, int fd, int how);

#endif
