/* Does all that has become due on a link, and tells whoever waits. With the conn locked. */
#ifndef SNAG_SHIM_DRIVE_SETTLE_H
#define SNAG_SHIM_DRIVE_SETTLE_H

#include "shim/conn/link.h"

/* May close the link, and destroy a conn that the host has closed. */
void link_settle(struct link *link);

#endif
