/* A program's TCP accepts.
 *
 * The relay accepts on the program's own listener, so its readiness and its backlog stay real, and
 * gives the program a socket that leads to the relay. */
#ifndef SNAG_CONTROL_RELAY_ACCEPT_H
#define SNAG_CONTROL_RELAY_ACCEPT_H

#include "control/relay/facade.h"
#include "control/relay/trap.h"

/* False, with errno set, on failure. It takes SIGALRM for itself. */
bool accept_open(void);

/* Attends to a trapped accept. Returns NULL, or why the
 * relay cannot carry the connection, in which case the call is still to be passed. */
const char *accept_attend(struct trap *trap, int family);

/* A connected socket for the program, which does not block and has the options of `model`, or -1.
 * `*near_fd` is the relay's end of it. */
int accept_stand_in(int model, int family, struct facade **facade, int *near_fd);

#endif
