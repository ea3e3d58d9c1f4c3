/* Finds out through /proc whether a server listens. Connecting to it would count as traffic. */
#ifndef SNAG_CONTROL_HUNT_FIND_PORT_H
#define SNAG_CONTROL_HUNT_FIND_PORT_H

#include <sys/types.h>

#define PORT_NONE (-1)
#define PORT_UNIX 0

/* The lowest TCP port on which the process listens, or else one of the two values above. */
int find_port(pid_t pid);

#endif
