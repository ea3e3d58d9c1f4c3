#include "control/proxy/relay.h"

#include "control/proxy/pair.h"
#include "control/usage/options.h"
#include "control/util/host_port.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const struct timeval accept_pause = {.tv_usec = 100000};

struct relay {
    struct addrinfo *local;
    struct upstream upstream;
    int last_accept_error;
};

/* An IPv6 address stands in brackets. */
static int resolve(const char *option, const char *text, long lowest_port, struct addrinfo **found)
{
    struct host_port place;
    if (host_port_read(text, &place) || place.port < lowest_port) {
        usage_error("--%s takes HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080, not '%s'", option,
                    text);
        return EXIT_USAGE;
    }
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(place.host, place.service, &hints, found);
    if (error)
        message("--%s: cannot resolve '%s': %s", option, place.host, gai_strerror(error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

struct numeric_address {
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
};

static struct numeric_address to_numeric(const struct sockaddr *address, socklen_t size)
{
    struct numeric_address text = {"", ""};
    getnameinfo(address, size, text.host, sizeof text.host, text.port, sizeof text.port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return text;
}

static bool is_wildcard(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
}

static bool leads_back(const struct addrinfo *local, const struct addrinfo *remote)
{
    struct numeric_address here = to_numeric(local->ai_addr, local->ai_addrlen);
    for (; remote; remote = remote->ai_next) {
        struct numeric_address there = to_numeric(remote->ai_addr, remote->ai_addrlen);
        bool is_loopback = strncmp(there.host, "127.", 4) == 0 || strcmp(there.host, "::1") == 0;
        if (strcmp(here.port, there.port) == 0 &&
            (strcmp(here.host, there.host) == 0 || is_wildcard(there.host) ||
             (is_wildcard(here.host) && is_loopback)))
            return true;
    }
    return false;
}

static int relay_resolve(struct relay *relay, const char *listen_at, const char *forward_to)
{
    relay->upstream.name = forward_to;
    int status = resolve("listen", listen_at, 0, &relay->local);
    if (!status)
        status = resolve("to", forward_to, 1, &relay->upstream.addresses);
    if (!status && leads_back(relay->local, relay->upstream.addresses))
        status = usage_error("--to %s leads back to the proxy itself", forward_to);
    return status;
}

static void relay_free(struct relay *relay)
{
    if (relay->local)
        freeaddrinfo(relay->local);
    if (relay->upstream.addresses)
        freeaddrinfo(relay->upstream.addresses);
}

int relay_check(const char *listen_at, const char *forward_to)
{
    struct relay relay = {0};
    int status = relay_resolve(&relay, listen_at, forward_to);
    relay_free(&relay);
    return status;
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                      int peer_size, void *context)
{
    (void)peer;
    (void)peer_size;
    struct relay *relay = context;
    pair_open(evconnlistener_get_base(listener), fd, &relay->upstream);
}

static void on_pause_over(evutil_socket_t fd, short what, void *listener)
{
    (void)fd;
    (void)what;
    evconnlistener_enable(listener);
}

/* Out of descriptors, the listener stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    struct relay *relay = context;
    if (errno != relay->last_accept_error)
        message("cannot accept: %m; new clients wait");
    relay->last_accept_error = errno;
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_pause_over, listener,
                    &accept_pause);
}

static void on_stop(evutil_socket_t signal_number, short what, void *base)
{
    (void)signal_number;
    (void)what;
    event_base_loopbreak(base);
}

static void announce(struct evconnlistener *listener, const char *forward_to)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &size);
    struct numeric_address text = to_numeric((struct sockaddr *)&address, size);
    message(address.ss_family == AF_INET6 ? "relaying [%s]:%s to %s" : "relaying %s:%s to %s",
            text.host, text.port, forward_to);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static struct event_base *edge_triggered_base(void)
{
    struct event_config *config = must(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
    event_config_require_features(config, EV_FEATURE_ET);
    struct event_base *base = must(event_base_new_with_config(config));
    event_config_free(config);
    return base;
}

static int serve(struct relay *relay, const char *listen_at)
{
    /* Open links hang on the base until the process exits. */
    static struct event_base *base;
    base = edge_triggered_base();
    struct evconnlistener *listener = evconnlistener_new_bind(
        base, on_accept, relay, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, relay->local->ai_addr, (int)relay->local->ai_addrlen);
    if (!listener) {
        message("cannot listen on %s: %m", listen_at);
        return EXIT_FAILURE;
    }
    evconnlistener_set_error_cb(listener, on_accept_error);

    /* Leaving through exit() lets the shim deliver the bytes that it still holds. */
    evsignal_add(must(evsignal_new(base, SIGTERM, on_stop, base)), NULL);
    evsignal_add(must(evsignal_new(base, SIGINT, on_stop, base)), NULL);
    announce(listener, relay->upstream.name);
    event_base_dispatch(base);
    evconnlistener_free(listener);
    return EXIT_SUCCESS;
}

int relay_serve(const char *listen_at, const char *forward_to)
{
    (void)signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();

    struct relay relay = {0};
    int status = relay_resolve(&relay, listen_at, forward_to);
    if (!status)
        status = serve(&relay, listen_at);
    relay_free(&relay);
    return status;
}
