/* What stands before a listener's HTTP server, so that no client can make it hold much memory.
 *
 * libevent reads a whole body before it shows the request. So on TCP, the gate keeps each head from
 * it until that is complete, and looks for the token. A head without it loses the fields that
 * announce a body, and the router then refuses the request and closes the connection. */
#ifndef SNAG_CONTROL_DAEMON_GATE_H
#define SNAG_CONTROL_DAEMON_GATE_H

#include "control/daemon/auth.h"

#define GATE_HEAD_MAX_BYTES (32 << 10)

struct gate;

/* With no `auth`, every client is let in. */
struct gate *gate_open(struct event_base *base, struct evhttp *http, const struct auth *auth);

/* Just before the server is freed. */
void gate_close(struct gate *gate);

/* The server has read this request whole. */
void gate_note_request(struct evhttp_request *request);

/* In place of evhttp_connection_set_closecb, which the gate uses itself. */
void gate_on_close(struct evhttp_request *request, void (*on_close)(void *context), void *context);

#endif
