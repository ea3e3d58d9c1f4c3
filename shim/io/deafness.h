/* A dead link, on the socket: it drops all that arrives, so that keep-alives fail at both ends by
 * themselves. With the conn locked. */
#ifndef SNAG_SHIM_IO_DEAFNESS_H
#define SNAG_SHIM_IO_DEAFNESS_H

#include "shim/conn/link.h"

/* Begins or ends that as the flow says. Returns when to call again, or NEVER. */
uint64_t deafness_advance(struct link *link);

/* Ends it, whoever began it. */
void deafness_lift(struct link *link);

#endif
