/* `cut=blackhole` on a bridge. Both of its sockets drop all that arrives, so the program's kernel
 * and the peer's each time out by themselves, with ETIMEDOUT. */
#ifndef SNAG_CONTROL_RELAY_DEAD_LINK_H
#define SNAG_CONTROL_RELAY_DEAD_LINK_H

#include "control/relay/bridge.h"

/* Begins or ends that as the flows say. Returns when to call again, or NEVER. */
uint64_t dead_link_advance(struct bridge *bridge);

#endif
