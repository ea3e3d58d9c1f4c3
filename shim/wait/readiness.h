/* What poll, select and epoll say of a link, and the waking of those who wait for it.
 *
 * While the kernel's answer would be wrong, a link is virtual: it is kept out of the kernel's sets,
 * and its events are worked out here. With the conn locked. */
#ifndef SNAG_SHIM_WAIT_READINESS_H
#define SNAG_SHIM_WAIT_READINESS_H

#include "shim/conn/link.h"

/* What poll says of the kernel's socket. The answer is kept until it is doubted. */
unsigned readiness_of_kernel(struct link *link);
void readiness_doubt(struct link *link);

/* These events have happened anew, so edge-triggered waiters are to hear of them. */
void readiness_note(struct link *link, unsigned events);

/* The host is making a call on the socket. */
void readiness_note_call(struct link *link);

/* The host has read all that the flow had; was told that there is nothing to read; or was told that
 * there is no room to write. */
void readiness_note_drained(struct link *link);
void readiness_note_refusal(struct link *link);
void readiness_block_writes(struct link *link);

/* Brings the events up to date, and tells all who wait. False if an epoll set cannot be told. */
bool readiness_publish(struct link *link);

/* Whether the host's next read is answered by the shim, whatever the kernel has. */
bool readiness_owns_input(struct link *link);

/* The link is going, so the kernel answers again. */
void readiness_withdraw(struct link *link);

/* In a forked child, where nobody has been told anything. */
void readiness_forked(struct link *link);

#endif
