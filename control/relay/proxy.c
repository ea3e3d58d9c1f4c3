#include "control/relay/proxy.h"

#include "control/relay/carry.h"
#include "control/relay/relay.h"
#include "control/relay/sockets.h"
#include "control/usage/options.h"
#include "control/util/host_port.h"
#include "control/util/message.h"

#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 32
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

static struct {
    struct addrinfo *local;
    const char *server_name;
    struct addrinfo *server; /* tried in turn */
    struct owner *owner;
    struct watch listener;
    struct alarm accepting;
    struct watch signals;
    /* So that an outage is reported once. */
    int last_accept_error;
    int last_dial_error;
} proxy;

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

int proxy_check(const char *listen_at, const char *forward_to)
{
    proxy.server_name = forward_to;
    int status = resolve("listen", listen_at, 0, &proxy.local);
    if (!status)
        status = resolve("to", forward_to, 1, &proxy.server);
    if (!status && leads_back(proxy.local, proxy.server))
        status = usage_error("--to %s leads back to the proxy itself", forward_to);
    return status;
}

static void on_dialled(struct watch *watch, uint32_t events);

/* Starts on the next address that can be tried. `error` is why the one before failed. */
static void dial(struct bridge *bridge, const struct addrinfo *address, int error)
{
    for (; address; address = address->ai_next) {
        int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd >= 0 &&
            (connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)) {
            bridge->attempt = address;
            end_open(bridge_near(bridge), fd, on_dialled);
            bridge_near(bridge)->is_dialling = true;
            carry_start(bridge);
            return;
        }
        error = errno;
        if (fd >= 0)
            close(fd);
    }
    if (error != proxy.last_dial_error)
        message("cannot reach %s: %s; resetting its clients", proxy.server_name, strerror(error));
    proxy.last_dial_error = error;
    end_reset(bridge_far(bridge));
    bridge_close(bridge);
}

static void on_dialled(struct watch *watch, uint32_t events)
{
    struct end *server = CONTAINER_OF(watch, struct end, watch);
    int error = end_finish_dial(server);
    if (error) {
        const struct addrinfo *failed = server->bridge->attempt;
        end_close(server);
        dial(server->bridge, failed->ai_next, error);
        return;
    }
    proxy.last_dial_error = 0;
    end_note(server, events);
    carry_start(server->bridge);
}

static void accept_clients(struct alarm *alarm)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct socket_address peer = {.size = sizeof peer.storage};
        int fd = accept4(proxy.listener.fd, &peer.any, &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            struct socket_address local = socket_own_address(fd);
            struct bridge *bridge = bridge_new(proxy.owner, SIDE_SERVER, &local, &peer);
            end_open(bridge_far(bridge), fd, carry_on_ready);
            dial(bridge, proxy.server, 0);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED) {
            if (errno != proxy.last_accept_error)
                message("cannot accept: %m; new clients wait");
            proxy.last_accept_error = errno;
            loop_set(alarm, loop_now_ns() + ACCEPT_PAUSE_NS);
            return;
        }
    }
    loop_set(alarm, loop_now_ns());
}

static void on_client(struct watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    accept_clients(&proxy.accepting);
}

static void on_stop(struct watch *watch, uint32_t events)
{
    (void)events;
    loop_close(watch);
    loop_close(&proxy.listener);
    loop_set(&proxy.accepting, NEVER);
    relay_end();
}

static bool start_listening(void)
{
    const struct addrinfo *local = proxy.local;
    int fd = socket(local->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    proxy.listener = (struct watch){fd, on_client};
    proxy.accepting.ring = accept_clients;
    socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    socket_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, true);
    if (bind(fd, local->ai_addr, local->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
        return false;
    loop_watch(&proxy.listener, EPOLLIN | EPOLLET);
    struct socket_address address = socket_own_address(fd);
    struct numeric_address text = to_numeric(&address.any, address.size);
    message(local->ai_family == AF_INET6 ? "relaying [%s]:%s to %s" : "relaying %s:%s to %s",
            text.host, text.port, proxy.server_name);
    return true;
}

int proxy_serve(const char *listen_at, const char *forward_to)
{
    (void)signal(SIGPIPE, SIG_IGN);
    int status = proxy_check(listen_at, forward_to);
    if (status || !relay_open(NULL))
        return status ?: EXIT_FAILURE;
    proxy.owner = owner_of_proxy();

    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    proxy.signals = (struct watch){signalfd(-1, &stops, SFD_CLOEXEC), on_stop};
    if (proxy.signals.fd < 0 || !start_listening()) {
        message("cannot listen on %s: %m", listen_at);
        return EXIT_FAILURE;
    }
    loop_watch(&proxy.signals, EPOLLIN);
    relay_run();
    return EXIT_SUCCESS;
}
