/* Asking a socket about itself, and passing its options on to one that stands in for it. */
#ifndef SNAG_CONTROL_RELAY_SOCKETS_H
#define SNAG_CONTROL_RELAY_SOCKETS_H

#include "core/base/address.h"

/* An option that is an int, or -1. */
int socket_option(int fd, int level, int name);
void socket_set_option(int fd, int level, int name, int value);

/* SO_COOKIE or SO_NETNS_COOKIE, or 0. */
uint64_t socket_cookie(int fd, int name);

/* Its size is 0 on failure. */
struct socket_address socket_own_address(int fd);

bool socket_blocks(int fd);
void socket_set_blocking(int fd, bool blocks);

/* What poll says of it now. */
unsigned socket_events(int fd);

/* Has the next close send a reset. */
void socket_abort(int fd);

/* Sends one now. False if the kernel refuses. */
bool socket_disconnect(int fd);

/* Copies the options that show on the network, such as keep-alives. */
void socket_copy_outer_options(int from, int to);

/* Copies all that an accepted socket inherits from its listener. */
void socket_inherit_options(int listener, int to);

/* Undoes those of them that would hold up the relay. */
void socket_disinherit_options(int fd);

#endif
