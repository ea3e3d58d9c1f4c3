/* An HTTP server on one listening socket, with the limits that hold before any route is reached. */
#ifndef SNAG_CONTROL_DAEMON_LISTENER_H
#define SNAG_CONTROL_DAEMON_LISTENER_H

#include "control/daemon/auth.h"
#include "control/daemon/daemon.h"

#include <event2/http.h>

struct listener;

/* A TCP socket that listens. */
struct port {
    int fd;
    bool is_loopback;
    char *name;      /* the host as it was given, for free() */
    char *authority; /* HOST:PORT for a browser on this machine, for free() */
};

/* Listens on HOST:PORT. With `may_move`, takes a free port if that one is in use. */
bool port_open(struct port *port, const char *address, bool may_move, struct daemon_error *error);

/* Takes over `fd`, which listens and does not block. With `auth`, only the body of a request that
 * has the token is read. */
struct listener *listener_open(struct event_base *base, int fd, const struct auth *auth,
                               void (*on_request)(struct evhttp_request *, void *), void *context);

/* Closes its connections too. Takes NULL. */
void listener_close(struct listener *listener);

#endif
