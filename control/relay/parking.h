/* Trapped calls that block: they wait here, by their socket's cookie, as they would in the kernel.
 *
 * A signal interrupts one, and so does the socket's timeout. */
#ifndef SNAG_CONTROL_RELAY_PARKING_H
#define SNAG_CONTROL_RELAY_PARKING_H

#include "control/relay/trap.h"

/* `option` is SO_RCVTIMEO or SO_SNDTIMEO, and `timeout_error` is what the call fails with then. */
void parking_add(struct trap *trap, int option, int timeout_error);

/* The call that has waited longest on that socket, or NULL. */
struct trap *parking_first(uint64_t cookie);

/* For a call that has been answered. */
void parking_remove(struct trap *trap);

#endif
