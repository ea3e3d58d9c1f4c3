/* Takes each request through the guards to its route. The context is the daemon. */
#ifndef SNAG_CONTROL_DAEMON_ROUTER_H
#define SNAG_CONTROL_DAEMON_ROUTER_H

#include <event2/http.h>

/* On the Unix socket: the API, and the route by which hosts attach. */
void router_serve_local(struct evhttp_request *request, void *context);

/* On the TCP port: the dashboard's files, and the API behind the guards. */
void router_serve_remote(struct evhttp_request *request, void *context);

#endif
