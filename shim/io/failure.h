/* The failure of a link's socket, and the error that its host is owed. With the conn locked. */
#ifndef SNAG_SHIM_IO_FAILURE_H
#define SNAG_SHIM_IO_FAILURE_H

#include "shim/conn/link.h"

/* The kernel's socket has failed. `error` is what a call of the shim's took from it, or 0. */
void failure_note(struct link *link, int error);

/* The host's kernel gives up on a dead link, so the bytes that it held never arrive. */
void failure_time_out(struct link *link);

/* The host's next call is to get this error. */
void failure_set(struct link *link, int error);

/* The pending error, or 0. Only one call gets it. */
int failure_take(struct link *link);

/* Whether the kernel has an error that a call of the shim's would take from another process. */
bool failure_is_anothers(struct link *link);

#endif
