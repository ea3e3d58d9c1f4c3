/* How a bridge ends: with the FINs and resets of its two sides, by a cut, or with the program. */
#ifndef SNAG_CONTROL_RELAY_FINISH_H
#define SNAG_CONTROL_RELAY_FINISH_H

#include "control/relay/bridge.h"

/* Sends what is due of those, and brings `*next_ns` forward for the rest. True once the bridge is
 * to be closed. */
bool finish_advance(struct bridge *bridge, uint64_t *next_ns);

/* Whether the program has closed its socket by now, and left nothing to do. */
bool finish_is_over(struct bridge *bridge);

/* The program has ended. From now on each bridge closes once its far end has had its bytes. */
void finish_all(void);
bool finish_has_begun(void);

/* The same for those bridges alone whose socket has been closed, and whether this is one. */
void finish_closed(void);
bool finish_is_draining(struct bridge *bridge);

#endif
