/* Finds out what the program has done to its socket by calls that are not trapped. */
#ifndef SNAG_CONTROL_RELAY_REVIEW_H
#define SNAG_CONTROL_RELAY_REVIEW_H

#include "control/relay/bridge.h"

/* Sets `review.closed_ns` once the program has closed the socket, and copies the options that it
 * set after the opening. Returns when to call again, or NEVER. */
uint64_t review_advance(struct bridge *bridge);

#endif
