#include "shim/conn/ends.h"

#include "core/shared/nodes.h"
#include "core/stream/opening.h"
#include "shim/runtime/pool.h"
#include "shim/runtime/sandbox.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>

bool ends_copy(struct socket_address *copy, const void *address, socklen_t size)
{
    if (!address || size < sizeof(sa_family_t) || size > sizeof copy->storage)
        return false;
    *copy = (struct socket_address){.size = size};
    memcpy(&copy->storage, address, size);
    return true;
}

void ends_give(const struct socket_address *address, void *to, socklen_t *size)
{
    memcpy(to, address, least(*size, address->size));
    *size = address->size;
}

bool ends_are_tracked(int family, int type, int protocol)
{
    if ((type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) != SOCK_STREAM)
        return false;
    return family == AF_UNIX ||
           ((family == AF_INET || family == AF_INET6) &&
            (!protocol || protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP));
}

static struct socket_address own_address(int fd)
{
    struct socket_address address = {.size = sizeof address.storage};
    if (REAL(getsockname)(fd, &address.any, &address.size) != 0)
        address.size = 0;
    return address;
}

static bool set_unix_path(struct scope *scope, const struct socket_address *server)
{
    char path[UNIX_PATH_BYTES];
    if (!address_unix_path(server, path))
        return false;
    char *copy = strcmp(path, attachment.socket_path) ? pool_take(strlen(path) + 1) : NULL;
    if (copy)
        scope->unix_path = memcpy(copy, path, strlen(path) + 1);
    return copy != NULL;
}

static bool set_ends(struct conn *conn, enum side side, const struct socket_address *own,
                     const struct socket_address *peer)
{
    struct scope *scope = &conn->plan.scope;
    if (side == SIDE_CLIENT && attachment.servers_only)
        return false;
    scope->ends = (struct endpoints){.side = side, .is_unix = conn->family == AF_UNIX};
    if (scope->ends.is_unix)
        return set_unix_path(scope, side == SIDE_SERVER ? own : peer);
    endpoints_set_peer(&scope->ends, peer);
    endpoints_set_local(&scope->ends, own);
    return true;
}

bool ends_of_accepted(struct conn *conn, const struct socket_address *peer)
{
    struct socket_address own = own_address(conn->fd);
    return set_ends(conn, SIDE_SERVER, &own, peer);
}

bool ends_of_dialled(struct conn *conn, const struct socket_address *target)
{
    struct socket_address unbound = {0};
    return set_ends(conn, SIDE_CLIENT, &unbound, target);
}

void ends_keep(struct conn *conn, const struct endpoints *ends)
{
    conn->plan.scope.ends = *ends;
    conn->is_handed_over = true;
    conn->cookie = kernel_cookie(conn->fd);
}

struct socket_address ends_recall(const struct conn *conn, bool is_own)
{
    const struct endpoints *ends = &conn->plan.scope.ends;
    struct socket_address address = {.storage.ss_family = conn->family};
    address.size = conn->family == AF_INET ? sizeof address.v4 : sizeof address.v6;
    address_set(&address, is_own ? &ends->local : &ends->peer);
    address_set_port(&address,
                     is_own == (ends->side == SIDE_SERVER) ? ends->port : ends->client_port);
    return address;
}

void ends_learn_local(struct conn *conn)
{
    if (conn->family == AF_UNIX)
        return;
    struct socket_address own = own_address(conn->fd);
    endpoints_set_local(&conn->plan.scope.ends, &own);
}

bool ends_show_listener(int fd)
{
    if (!attachment.started || !attachment.board || !nodes_count(attachment.board))
        return true;
    int saved_errno = errno;
    struct socket_address own = own_address(fd);
    errno = saved_errno;
    if (own.any.sa_family != AF_INET && own.any.sa_family != AF_INET6)
        return true;
    struct address host = address_of(&own);
    if (guard_enter()) {
        nodes_note_listener(attachment.board, attachment.identity.node, attachment.identity.network,
                            &host, address_port(&own));
        guard_leave();
    }
    return address_port(&own);
}

/* Whether any process in this network namespace listens on the port. */
static bool has_listener(int family, uint16_t port)
{
    int fd = sandbox_allows(NEED_SOCKET)
                 ? REAL(socket)(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)
                 : -1;
    if (fd < 0)
        return false;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
        {.sdiag_family = (uint8_t)family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = BIT(TCP_LISTEN),
         .id = {.idiag_sport = htons(port)}},
    };
    struct nlmsghdr reply;
    bool found = REAL(send)(fd, &request, sizeof request, 0) > 0 &&
                 REAL(recv)(fd, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                 reply.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    REAL(close)(fd);
    return found;
}

/* The kernel does not record whether a socket was accepted or dialled. An accepted one shares its
 * port with a listener. If that has gone, it has usually inherited SO_REUSEADDR, or else has the
 * lower port. */
static enum side guess_side(const struct conn *conn, const struct socket_address *own,
                            const struct socket_address *peer)
{
    int family = conn->family;
    if (family == AF_UNIX)
        return address_unix_path(peer, (char[UNIX_PATH_BYTES]){""}) ? SIDE_CLIENT : SIDE_SERVER;
    if (has_listener(family, address_port(own)))
        return SIDE_SERVER;
    if (has_listener(AF_INET, address_port(peer)) || has_listener(AF_INET6, address_port(peer)))
        return SIDE_CLIENT;
    bool reuses = kernel_option(conn->fd, SOL_SOCKET, SO_REUSEADDR) > 0;
    return reuses || address_port(own) < address_port(peer) ? SIDE_SERVER : SIDE_CLIENT;
}

bool ends_of_found(struct conn *conn, const struct socket_address *peer, enum side known_side)
{
    struct socket_address own = own_address(conn->fd);
    return set_ends(conn, known_side ? known_side : guess_side(conn, &own, peer), &own, peer);
}

bool ends_learn_peer(int fd, int family, struct socket_address *peer)
{
    peer->size = sizeof peer->storage;
    if (REAL(getpeername)(fd, &peer->any, &peer->size) == 0)
        return true;
    peer->size = family == AF_INET ? sizeof peer->v4 : sizeof peer->v6;
    return family != AF_UNIX && (kernel_events(fd) & POLLRDHUP) &&
           REAL(getsockopt)(fd, SOL_SOCKET, SO_PEERNAME, &peer->any, &peer->size) == 0;
}

void ends_foresee_own(struct conn *conn, const struct socket_address *target,
                      struct socket_address *own)
{
    *own = own_address(conn->fd);
    if (!sandbox_allows(NEED_SOCKET | NEED_CONNECT))
        return;
    /* Binding to no address in particular picks the port, and leaves the route to the dial. */
    if (!address_port(own) && bind(conn->fd, &own->any, own->size) == 0)
        *own = own_address(conn->fd);
    if (conn->family == AF_INET ? own->v4.sin_addr.s_addr
                                : !IN6_IS_ADDR_UNSPECIFIED(&own->v6.sin6_addr))
        return;
    /* Connecting a datagram socket finds the route, and sends nothing. */
    int fd = REAL(socket)(conn->family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (REAL(connect)(fd, &target->any, target->size) == 0) {
        uint16_t port = address_port(own);
        *own = own_address(fd);
        address_set_port(own, port);
    }
    REAL(close)(fd);
}

struct socket_address ends_loop_back(struct conn *conn, const struct socket_address *target)
{
    struct socket_address own = own_address(conn->fd);
    opening_loop_back(&own, target);
    if (!address_port(&own) && sandbox_allows(NEED_SOCKET) &&
        bind(conn->fd, &own.any, own.size) == 0)
        own = own_address(conn->fd);
    return own;
}

bool ends_are_of_tracked_socket(int fd, int family)
{
    return family == AF_UNIX ? kernel_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM
                             : ends_are_tracked(family, kernel_option(fd, SOL_SOCKET, SO_TYPE),
                                                kernel_option(fd, SOL_SOCKET, SO_PROTOCOL));
}
