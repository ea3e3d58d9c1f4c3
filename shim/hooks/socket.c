/* The calls that make, connect, question and shut sockets. */
#include "shim/attach/errand.h"
#include "shim/calls/descriptors.h"
#include "shim/calls/discover.h"
#include "shim/calls/host_dial.h"
#include "shim/calls/host_lookup.h"
#include "shim/calls/host_read.h"
#include "shim/calls/host_shutdown.h"
#include "shim/calls/host_write.h"
#include "shim/conn/options.h"
#include "shim/drive/sweep.h"
#include "shim/drive/visit.h"
#include "shim/io/failure.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <string.h>

/* A signal that comes before a relay has taken up a trapped call fails it with EINTR, even if the
 * call never blocks. It has done nothing by then, so it is made again if `is_spurious`. */
#define PAST_RELAY(call, is_spurious)                                                              \
    ({                                                                                             \
        int outcome;                                                                               \
        while ((outcome = (call)) < 0 && errno == EINTR && attachment.only_looks_on &&             \
               (is_spurious))                                                                      \
            continue;                                                                              \
        outcome;                                                                                   \
    })

/* A TCP dial that is really interrupted goes on, and one that has not begun polls as hung up. */
static bool has_not_dialled(int fd)
{
    return !kernel_blocks(fd) || (kernel_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP &&
                                  (kernel_events(fd) & (POLLHUP | POLLERR)) == POLLHUP);
}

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
        descriptors_add_plain(pair[i], ENTRY_IGNORED);
    return result;
}

SNAG_HOOK int listen(int fd, int backlog)
{
    if (attachment.started)
        sweep_find_daemon();
    /* A client may dial before the call has returned, unless it is the call that picks the port. */
    bool has_port = ends_show_listener(fd);
    int result = PAST_RELAY(REAL(listen)(fd, backlog), true);
    if (!result && !has_port)
        ends_show_listener(fd);
    if (!result)
        descriptors_mark_listener(fd);
    return result;
}

static bool follows_accept(const struct sockaddr *address, const socklen_t *size)
{
    return attachment.started && !(address && (!size || (int)*size < 0));
}

static int accepted(int fd, int listener, const struct socket_address *peer,
                    struct sockaddr *address, socklen_t *size)
{
    if (fd < 0)
        return fd;
    if (address)
        ends_give(peer, address, size);
    sweep_find_daemon();
    descriptors_add_accepted(fd, listener, peer);
    return fd;
}

SNAG_HOOK int accept4(int listener, __SOCKADDR_ARG address, socklen_t *size, int flags)
{
    if (!follows_accept(address.__sockaddr__, size))
        return PAST_RELAY(REAL(accept4)(listener, address, size, flags), !kernel_blocks(listener));
    struct socket_address peer = {.size = sizeof peer.storage};
    return accepted(REAL(accept4)(listener, &peer.any, &peer.size, flags), listener, &peer,
                    address.__sockaddr__, size);
}

SNAG_HOOK int accept(int listener, __SOCKADDR_ARG address, socklen_t *size)
{
    if (!follows_accept(address.__sockaddr__, size))
        return PAST_RELAY(REAL(accept)(listener, address, size), !kernel_blocks(listener));
    struct socket_address peer = {.size = sizeof peer.storage};
    return accepted(REAL(accept)(listener, &peer.any, &peer.size), listener, &peer,
                    address.__sockaddr__, size);
}

SNAG_HOOK int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    struct conn *conn = conn_tracked_socket(fd);
    struct socket_address target;
    if (!conn)
        host_lookup_note_target(address.__sockaddr__, size);
    if (!conn || !ends_copy(&target, address.__sockaddr__, size))
        return PAST_RELAY(REAL(connect)(fd, address, size), has_not_dialled(fd));
    sweep_find_daemon();
    return (int)to_libc(host_dial(conn, fd, &target));
}

SNAG_HOOK int shutdown(int fd, int how)
{
    struct conn *conn = conn_current(fd, true);
    if (!conn || host_write_is_direct(conn))
        return REAL(shutdown)(fd, how);
    return (int)to_libc(host_shutdown(conn, fd, how));
}

/* Under --tls, one that has not been used yet may lead to the relay. */
static struct conn *named_conn(int fd)
{
    return errand_first_desk.number ? conn_tracked_socket(fd) : table_get(fd, ENTRY_CONN);
}

static void give_real_name(const struct conn *conn, bool is_own, void *address, socklen_t capacity)
{
    if (!conn || !(atomic_load(&conn->is_handed_over) || conn->plan.scope.ends.is_stub))
        return;
    struct socket_address real_name = ends_recall(conn, is_own);
    ends_give(&real_name, address, &capacity);
}

SNAG_HOOK int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
    socklen_t capacity = size ? *size : 0;
    int result = PAST_RELAY(REAL(getsockname)(fd, address, size), true);
    struct conn *conn = result ? NULL : named_conn(fd);
    struct socket_address own;
    if (conn && size && atomic_load(&conn->linked) && host_dial_foresee_name(conn, fd, &own))
        ends_give(&own, address.__sockaddr__, &capacity);
    give_real_name(conn, true, address.__sockaddr__, capacity);
    return result;
}

SNAG_HOOK int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
    socklen_t capacity = size ? *size : 0;
    int result = PAST_RELAY(REAL(getpeername)(fd, address, size), true);
    give_real_name(result ? NULL : named_conn(fd), false, address.__sockaddr__, capacity);
    return result;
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
        return PAST_RELAY(REAL(getsockopt)(fd, level, name, value, size), true);
    ssize_t result = from_libc(REAL(getsockopt)(fd, level, name, value, size));
    struct link *link = conn->link;
    if (!result && link && level == SOL_SOCKET &&
        (link->failure.error || flow_whole_cut(&link->flow)))
        memcpy(value, &(int){failure_take(link)}, least(*size, sizeof(int)));
    conn_leave(conn);
    return (int)to_libc(result);
}

SNAG_HOOK int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
    const char *obstacle = options_obstacle(level, name);
    struct conn *conn = obstacle ? conn_current(fd, true) : NULL;
    if (conn && !host_write_is_direct(conn))
        host_write_give_up(conn, fd, obstacle);

    conn = enter_for_option(fd, level, name);
    ssize_t result = from_libc(REAL(setsockopt)(fd, level, name, value, size));
    if (conn)
        conn_leave(conn);
    if (!result && (obstacle || (level == SOL_SOCKET && name == SO_RCVLOWAT)))
        descriptors_mark_unusual(fd);
    return (int)to_libc(result);
}

SNAG_HOOK int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int result = REAL(ioctl)(fd, request, argument);
    bool counts_output = request == SIOCOUTQ || request == SIOCOUTQNSD;
    struct conn *conn =
        !result && (request == FIONREAD || counts_output) ? conn_current(fd, false) : NULL;
    if (conn && atomic_load(&conn->linked) && counts_output)
        host_write_count(conn, fd, request, argument);
    else if (conn && atomic_load(&conn->linked))
        host_read_count(conn, fd, argument);
    if (!result && request == FIOASYNC)
        descriptors_mark_unusual(fd);
    return result;
}
