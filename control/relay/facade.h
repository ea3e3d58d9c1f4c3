/* What a program is told of a socket that really leads to the relay.
 *
 * The relay cannot see the program close it. So a facade outlasts its connection, until some
 * thousands of later ones have ended too. */
#ifndef SNAG_CONTROL_RELAY_FACADE_H
#define SNAG_CONTROL_RELAY_FACADE_H

#include "core/base/address.h"

struct facade {
    uint64_t cookie;   /* the socket's SO_COOKIE */
    int fd;            /* where the program had it */
    int error;         /* with which its dial failed, or 0 */
    bool owes_outcome; /* to a second connect, for which the kernel has forgotten the dial */
    struct socket_address inner; /* its true address, on loopback */
    struct socket_address local;
    struct socket_address peer;
};

/* Takes the place of any that the socket had. `copy` is the relay's duplicate of `fd`. */
struct facade *facade_open(int copy, int fd);

/* Or NULL. */
struct facade *facade_find(uint64_t cookie);
void facade_forget(uint64_t cookie);

/* The connection has ended. This frees it in time. */
void facade_retire(struct facade *facade);

/* Whether the socket is still this facade's, and any process has it open. */
bool facade_is_held(const struct facade *facade);

#endif
