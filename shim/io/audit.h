/* Finds bytes that passed a socket unseen, through stdio, aio or a raw system call: the kernel has
 * then counted more than the slot. Only TCP keeps such counts. With the conn locked. */
#ifndef SNAG_SHIM_IO_AUDIT_H
#define SNAG_SHIM_IO_AUDIT_H

#include "shim/conn/link.h"

/* What has passed so far is not to be held against the link. */
void audit_begin(struct link *link);

/* Each reports what it finds, and ends the connection's faults. The first is for when held bytes
 * have just gone out, and the second for when the host is done with the socket. */
void audit_output(struct link *link);
void audit_close(struct link *link);

#endif
