/* Does all that has become due on a link, and tells whoever waits. With the conn locked. */
#ifndef SNAG_SHIM_DRIVE_SETTLE_H
#define SNAG_SHIM_DRIVE_SETTLE_H

#include "shim/conn/link.h"

/* May close the link, and destroy a conn that the host has closed. */
void link_settle(struct link *link);

/* In place of that, after bytes have gone through a link that was resting. `has_passed` says that
 * they all went as they were. False if it must be settled after all. */
bool link_rests_on(struct link *link, bool has_passed);

#endif
