#include "control/daemon/listener.h"

#include "control/daemon/failure.h"
#include "control/daemon/gate.h"
#include "control/util/clock.h"
#include "control/util/host_port.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define IDLE_TIMEOUT_S 60
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

struct listener {
    LIST_ENTRY(listener) link;
    struct evhttp *http;
    struct evconnlistener *acceptor;
    struct event *resume;
    struct gate *gate;
    void (*on_request)(struct evhttp_request *, void *);
    void *context;
};

/* libevent hands an acceptor's error callback the evhttp's context, and none of ours. */
static _Thread_local LIST_HEAD(, listener) listeners;

static void resume_accepting(evutil_socket_t fd, short what, void *acceptor)
{
    (void)fd;
    (void)what;
    evconnlistener_enable(acceptor);
}

/* Out of descriptors, the socket stays readable, and the loop would spin on it. */
static void pause_accepting(struct evconnlistener *acceptor, void *http)
{
    struct listener *listener = LIST_FIRST(&listeners);
    while (listener->http != http)
        listener = LIST_NEXT(listener, link);
    struct timeval pause = clock_timeval(ACCEPT_PAUSE_NS);
    evconnlistener_disable(acceptor);
    evtimer_add(listener->resume, &pause);
}

static void serve(struct evhttp_request *request, void *context)
{
    struct listener *listener = context;
    gate_note_request(request);
    listener->on_request(request, listener->context);
}

struct listener *listener_open(struct event_base *base, int fd, const struct auth *auth,
                               void (*on_request)(struct evhttp_request *, void *), void *context)
{
    struct listener *listener = allocate(1, sizeof *listener);
    listener->http = must(evhttp_new(base));
    evhttp_set_allowed_methods(listener->http, UINT16_MAX); /* the routes refuse, in JSON */
    evhttp_set_default_content_type(listener->http, NULL);
    evhttp_set_max_headers_size(listener->http, GATE_HEAD_MAX_BYTES);
    evhttp_set_max_body_size(listener->http, DAEMON_BODY_MAX_BYTES);
    evhttp_set_timeout(listener->http, IDLE_TIMEOUT_S);
    evhttp_set_gencb(listener->http, serve, listener);
    listener->gate = gate_open(base, listener->http, auth);
    listener->on_request = on_request;
    listener->context = context;

    listener->acceptor = must(
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    listener->resume = must(evtimer_new(base, resume_accepting, listener->acceptor));
    evconnlistener_set_error_cb(listener->acceptor, pause_accepting);
    must(evhttp_bind_listener(listener->http, listener->acceptor));
    LIST_INSERT_HEAD(&listeners, listener, link);
    return listener;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    LIST_REMOVE(listener, link);
    event_free(listener->resume);
    gate_close(listener->gate);
    evhttp_free(listener->http);
    free(listener);
}

union tcp_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static int listen_at(const union tcp_address *address, socklen_t size)
{
    int on = 1;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
                    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
                    bind(fd, &address->any, size) != 0 || listen(fd, SOMAXCONN) != 0)) {
        int saved_errno = errno;
        close(fd);
        errno = saved_errno;
        return -1;
    }
    return fd;
}

static void describe(struct port *port)
{
    union tcp_address address = {0};
    getsockname(port->fd, &address.any, &(socklen_t){sizeof address});
    bool is_v4 = address.any.sa_family == AF_INET;
    in_addr_t v4 = ntohl(address.v4.sin_addr.s_addr);
    port->is_loopback = is_v4 ? v4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                              : IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
    const char *host = port->name;
    if (is_v4 ? v4 == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr))
        host = is_v4 ? "127.0.0.1" : "::1";
    port->authority = text_printf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
                                  ntohs(is_v4 ? address.v4.sin_port : address.v6.sin6_port));
}

bool port_open(struct port *port, const char *address, bool may_move, struct daemon_error *error)
{
    struct host_port place;
    enum host_port_fault fault = host_port_read(address, &place);
    *port = (struct port){.fd = -1, .name = must(strdup(place.host))};
    if (fault && fault != HOST_PORT_BARE_V6)
        return daemon_fail(error, DAEMON_BAD_OPTION,
                           "the dashboard takes HOST:PORT, such as %s, or off; not '%s'",
                           DAEMON_DEFAULT_DASHBOARD, address);
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(port->name, place.service,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return daemon_fail(error, DAEMON_BAD_OPTION, "cannot resolve the dashboard's host '%s': %s",
                           port->name, gai_strerror(failure));

    for (struct addrinfo *each = found; each && port->fd < 0; each = each->ai_next) {
        union tcp_address local = {0};
        memcpy(&local, each->ai_addr, each->ai_addrlen);
        port->fd = listen_at(&local, each->ai_addrlen);
        if (port->fd >= 0 || errno != EADDRINUSE)
            continue;
        if (!may_move)
            break;
        *(each->ai_family == AF_INET ? &local.v4.sin_port : &local.v6.sin6_port) = 0;
        port->fd = listen_at(&local, each->ai_addrlen);
    }
    if (port->fd < 0)
        daemon_fail(error, DAEMON_FAILED, "cannot serve the dashboard on %s: %m", address);
    else
        describe(port);
    freeaddrinfo(found);
    return port->fd >= 0;
}
