/* One relayed connection: an accepted socket, and the one dialled for it.
 *
 * Each side sees what it would see without a relay: the bytes, then a FIN or a reset as the other
 * side sent it. A side that does not read stops the other from being read. A pair frees itself. */
#ifndef SNAG_CONTROL_PROXY_PAIR_H
#define SNAG_CONTROL_PROXY_PAIR_H

struct addrinfo;
struct event_base;

/* Where links lead. It must outlive them. */
struct upstream {
    const char *name;
    struct addrinfo *addresses; /* tried in turn */
    int last_error;             /* so that an outage is reported once */
};

/* Takes over `client_fd`, which is non-blocking. Resets it if `upstream` cannot be reached. */
void pair_open(struct event_base *base, int client_fd, struct upstream *upstream);

#endif
