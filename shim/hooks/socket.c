/* The calls that make, connect, question and shut sockets. */
#include "shim/descriptors.h"
#include "shim/dial.h"
#include "shim/inbound.h"
#include "shim/outbound.h"

#include <netinet/tcp.h>
#include <string.h>

SNAG_HOOK int socket(int family, int type, int protocol)
{
    int fd = REAL(socket)(family, type, protocol);
    descriptors_add_socket(fd, family, type, protocol);
    return fd;
}

SNAG_HOOK int socketpair(int family, int type, int protocol, int pair[2])
{
    int result = REAL(socketpair)(family, type, protocol, pair);
    for (int i = 0; !result && i < 2; i++)
        descriptors_add_ignored(pair[i]);
    return result;
}

SNAG_HOOK int listen(int fd, int backlog)
{
    int result = REAL(listen)(fd, backlog);
    if (!result)
        descriptors_mark_listener(fd);
    return result;
}

SNAG_HOOK int accept4(int listener, __SOCKADDR_ARG address, socklen_t *size, int flags)
{
    if (!session.started || (address.__sockaddr__ && (!size || (int)*size < 0)))
        return REAL(accept4)(listener, address, size, flags);
    struct socket_address peer = {.size = sizeof peer.storage};
    int fd = REAL(accept4)(listener, &peer.any, &peer.size, flags);
    if (fd < 0)
        return fd;
    if (address.__sockaddr__) {
        memcpy(address.__sockaddr__, &peer, least(*size, peer.size));
        *size = peer.size;
    }
    session_retry();
    descriptors_add_accepted(fd, listener, &peer);
    return fd;
}

SNAG_HOOK int accept(int listener, __SOCKADDR_ARG address, socklen_t *size)
{
    return accept4(listener, address, size, 0);
}

SNAG_HOOK int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    struct conn *conn = conn_tracked(fd);
    struct socket_address target = {.size = size};
    if (!conn || !address.__sockaddr__ || size < sizeof(sa_family_t) ||
        size > sizeof target.storage)
        return REAL(connect)(fd, address, size);
    memcpy(&target.storage, address.__sockaddr__, size);
    session_retry();
    return (int)to_libc(dial_connect(conn, fd, &target));
}

SNAG_HOOK int shutdown(int fd, int how)
{
    struct conn *conn = conn_tracked(fd);
    if (!conn || conn_is_idle(conn))
        return REAL(shutdown)(fd, how);
    return (int)to_libc(outbound_shut_down(conn, fd, how));
}

/* The shim sets TCP_NODELAY for an instant, under the conn's lock, to push bytes out. */
static struct conn *enter_for_option(int fd, int level, int name)
{
    bool concerns_shim =
        (level == SOL_SOCKET && name == SO_ERROR) || (level == IPPROTO_TCP && name == TCP_NODELAY);
    struct conn *conn = concerns_shim ? table_get(fd, ENTRY_CONN) : NULL;
    return conn && !conn_is_idle(conn) && conn_enter(conn, fd) ? conn : NULL;
}

SNAG_HOOK int getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
    struct conn *conn = enter_for_option(fd, level, name);
    if (!conn)
        return REAL(getsockopt)(fd, level, name, value, size);
    ssize_t result = from_libc(REAL(getsockopt)(fd, level, name, value, size));
    struct link *link = conn->link;
    if (!result && link && level == SOL_SOCKET && (link->error || link->flow.cut))
        memcpy(value, &(int){link_take_error(link)}, least(*size, sizeof(int)));
    conn_leave(conn);
    return (int)to_libc(result);
}

SNAG_HOOK int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
    struct conn *conn = enter_for_option(fd, level, name);
    if (!conn)
        return REAL(setsockopt)(fd, level, name, value, size);
    ssize_t result = from_libc(REAL(setsockopt)(fd, level, name, value, size));
    conn_leave(conn);
    return (int)to_libc(result);
}

SNAG_HOOK int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int result = REAL(ioctl)(fd, request, argument);
    struct conn *conn = !result && request == FIONREAD ? conn_tracked(fd) : NULL;
    if (conn && !conn_is_idle(conn))
        inbound_count(conn, fd, argument);
    return result;
}
