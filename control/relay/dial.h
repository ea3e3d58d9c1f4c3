/* A program's TCP dials.
 *
 * The program's socket stays connecting until the relay's own dial of the real address has its
 * outcome, and then has the same one. */
#ifndef SNAG_CONTROL_RELAY_DIAL_H
#define SNAG_CONTROL_RELAY_DIAL_H

#include "control/relay/trap.h"

/* Attends to a trapped dial. Returns NULL, or why the
 * relay cannot carry the connection, in which case the call is still to be passed. */
const char *dial_attend(struct trap *trap, int family);

#endif
