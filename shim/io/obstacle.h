/* What ends the faults of a conn for good, and reports why. With the conn locked. */
#ifndef SNAG_SHIM_IO_OBSTACLE_H
#define SNAG_SHIM_IO_OBSTACLE_H

#include "shim/conn/link.h"

/* No fault acts on it from now on: held bytes go, and faults are reported as skipped. */
void obstacle_raise(struct conn *conn, const char *reason);

/* Something has gone wrong that concerns the bytes themselves: posts a notice, and obstructs. */
void obstacle_complain(struct link *link, const char *reason);

/* Gives up on what the peer is owed, and reports that as lost. */
void obstacle_abandon(struct link *link, const char *reason);

/* Ends its faults, since nothing would keep their time. */
void obstacle_lack_pump(struct link *link);

#endif
