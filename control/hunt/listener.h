/* Finds out through /proc whether a server listens. Connecting to it would count as traffic. */
#ifndef SNAG_CONTROL_HUNT_LISTENER_H
#define SNAG_CONTROL_HUNT_LISTENER_H

#include <sys/types.h>

#define LISTENER_NONE (-1)
#define LISTENER_UNIX 0

/* The lowest TCP port on which the process listens, or else one of the two values above. */
int listener_port(pid_t pid);

#endif
