/* What poll, select and epoll say of a link, and the waking of those who wait for it.
 *
 * While the kernel's answer would be wrong, a link is virtual: it is kept out of the kernel's sets,
 * and its events are worked out here. With the conn locked. */
#ifndef SNAG_SHIM_WAIT_READINESS_H
#define SNAG_SHIM_WAIT_READINESS_H

#include "shim/conn/link.h"

/* Brings link->events up to date, and tells all who wait. False if an epoll set cannot be told. */
bool readiness_publish(struct link *link);

/* Whether the host's next read is answered by the shim, whatever the kernel has. */
bool readiness_owns_input(struct link *link);

/* The link is going, so the kernel answers again. */
void readiness_withdraw(struct link *link);

#endif
