/* Finds out through /proc whether a server listens. Connecting to it would count as traffic. */
#ifndef SNAG_CONTROL_UTIL_LISTENERS_H
#define SNAG_CONTROL_UTIL_LISTENERS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PORT_NONE (-1)
#define PORT_UNIX 0

/* Calls `visit` for each TCP port on which the process listens. */
void listeners_each_port(pid_t pid, void (*visit)(uint16_t port, void *context), void *context);

/* The lowest of those, or else one of the two values above. */
int listeners_find_port(pid_t pid);

/* Whether any process listens on that TCP port. */
bool listeners_have_port(int port);

#endif
