/* Finds out what the program has done to its socket by calls that are not trapped. */
#ifndef SNAG_CONTROL_RELAY_REVIEW_H
#define SNAG_CONTROL_RELAY_REVIEW_H

#include "control/relay/bridge.h"

/* Looks now, and sets `review.closed_ns` if the program has closed the socket. */
bool review_finds_closed(struct bridge *bridge);

/* Does that from time to time, and copies the options that the program set after the opening.
 * Returns when to call again, or NEVER. */
uint64_t review_advance(struct bridge *bridge);

#endif
