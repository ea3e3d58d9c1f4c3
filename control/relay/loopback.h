/* Joins a program's socket to one of the relay's, at a moment of the relay's choosing.
 *
 * The program's socket first dials the *pit*, a listener that drops every SYN, and so is truly
 * connecting. To join it, the relay dials it back from the pit's own address, which TCP completes
 * as a simultaneous open. Nothing is ever accepted, so no other program can get in. */
#ifndef SNAG_CONTROL_RELAY_LOOPBACK_H
#define SNAG_CONTROL_RELAY_LOOPBACK_H

#include "core/base/address.h"

#define MOST_HOPS 255 /* the pit takes a SYN that has as many left */

/* False, with errno set, if there is no loopback interface. */
bool loopback_open(void);
void loopback_close(void);

/* Tries a dial with a socket of the relay's own. */
enum loopback_health { LOOPBACK_WORKS, LOOPBACK_DOWN, LOOPBACK_UNSEEN /* by loopback_is_held */ };
enum loopback_health loopback_test(void);

/* Whether the socket is in the relay's network namespace. */
bool loopback_reaches(int fd);

/* Has the socket dial the pit, over IPv4 or else IPv6. Returns what a connect that does not block
 * does, as a negative errno. So -EINPROGRESS means that it was not connected or connecting. */
int loopback_aim(int fd, int family, bool is_v4);

/* Ends the dial of a socket that is aimed, as a closed port would. */
void loopback_refuse(int fd, int family, bool is_v4);

/* The machine's congestion control may pace packets, which on loopback only costs time. */
void loopback_unpace(int fd);

/* The relay's end for the aimed socket whose own address is `inner`, or -1. It does not block. */
int loopback_join(const struct socket_address *inner);

/* Whether that socket is connecting or connected, and any process has it open. */
bool loopback_is_held(const struct socket_address *inner, uint64_t cookie);

#endif
