#include "shim/descriptors.h"

#include "shim/delivery.h"
#include "shim/dial.h"
#include "shim/intake.h"
#include "shim/pump.h"
#include "shim/readiness.h"
#include "shim/watch.h"

#include <string.h>
#include <sys/stat.h>

/* An inherited socket often has several of the lowest numbers, as under inetd. */
#define TWIN_SEARCH_END 64

/* Marks an ignored entry whose accepted sockets are known to be of a tracked kind. */
static const uint32_t tracked_listener;

/* The host has one descriptor less of the conn. Returns whether it has another. */
static bool detach(struct conn *conn, int fd, enum entry_kind successor)
{
    table_set(fd, successor, NULL);
    if (conn->descriptors == 1)
        return false;
    conn->descriptors--;
    watches_forget(conn, fd);
    if (conn->fd == fd) {
        if (conn->link && !conn_is_dormant(conn))
            pump_leave(conn->link);
        conn->fd = table_find(ENTRY_CONN, conn);
    }
    return true;
}

void descriptors_forget(struct conn *conn, int fd)
{
    if (table_get(fd, ENTRY_CONN) == conn && !detach(conn, fd, ENTRY_CONN))
        conn_destroy(conn);
}

void descriptors_ignore(struct conn *conn)
{
    while (detach(conn, conn->fd, ENTRY_IGNORED))
        continue;
    conn_destroy(conn);
}

/* Enters the guard to give a new descriptor its entry. What the number had was closed unseen. */
static bool enter_new(int fd)
{
    if (fd < 0 || !session.started)
        return false;
    struct conn *conn = table_get(fd, ENTRY_CONN);
    struct epoll_set *set = table_get(fd, ENTRY_EPOLL_SET);
    _Atomic int *holder = table_get(fd, ENTRY_OWN);
    if ((conn || set || holder) && !session_is_mine())
        return false;
    if (conn && guard_enter()) {
        lock_take(&conn->lock);
        descriptors_forget(conn, fd);
        conn_leave(conn);
    }
    if (holder)
        atomic_store(holder, -1);
    bool entered = guard_enter();
    if (set && entered)
        epoll_set_close(set, fd);
    table_set(fd, ENTRY_IGNORED, NULL);
    return entered;
}

static struct conn *create(int fd, int family)
{
    if (fd < TABLE_SIZE)
        return conn_create(fd, family);
    session_untracked("a descriptor's number is above 1048575: its connection passes untouched");
    return NULL;
}

void descriptors_add_socket(int fd, int family, int type, int protocol)
{
    if (!enter_new(fd))
        return;
    struct conn *conn = ends_are_tracked(family, type, protocol) ? create(fd, family) : NULL;
    if (conn) {
        table_set(fd, ENTRY_CONN, conn);
        conn_leave(conn);
    } else {
        guard_leave();
    }
}

static bool is_tracked_kind(int fd, int family)
{
    return family == AF_UNIX ? kernel_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM
                             : ends_are_tracked(family, kernel_option(fd, SOL_SOCKET, SO_TYPE),
                                                kernel_option(fd, SOL_SOCKET, SO_PROTOCOL));
}

void descriptors_add_accepted(int fd, int listener, const struct socket_address *peer)
{
    if (!enter_new(fd))
        return;
    int family = peer->any.sa_family;
    bool tracked = table_get(listener, ENTRY_IGNORED) || is_tracked_kind(fd, family);
    struct conn *conn = tracked ? create(fd, family) : NULL;
    if (!conn) {
        guard_leave();
        return;
    }
    if (ends_of_accepted(conn, peer)) {
        table_set(fd, ENTRY_CONN, conn);
        conn_open(conn, PLAN_OPENING);
        dial_emulate(conn);
    } else {
        conn_destroy(conn);
    }
    conn_leave(conn);
}

void descriptors_mark_listener(int fd)
{
    struct conn *conn = table_get(fd, ENTRY_CONN);
    if (!conn || !conn_enter(conn, fd))
        return;
    descriptors_ignore(conn);
    table_set(fd, ENTRY_IGNORED, &tracked_listener);
    conn_leave(conn);
}

void descriptors_add_epoll_set(int fd)
{
    if (!enter_new(fd))
        return;
    epoll_set_create(fd);
    guard_leave();
}

void descriptors_add_ignored(int fd)
{
    if (enter_new(fd))
        guard_leave();
}

void descriptors_add_unknown(int fd)
{
    if (!enter_new(fd))
        return;
    table_set(fd, ENTRY_CONN, NULL);
    guard_leave();
}

void descriptors_add_received(struct msghdr *message)
{
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
         header = CMSG_NXTHDR(message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
            descriptors_add_unknown(fd);
        }
    }
}

/* Inside the guard. Makes `fd` another descriptor of the conn that `original` has, if it has one.
 */
static bool share_conn(int fd, int original)
{
    struct conn *conn = table_get(original, ENTRY_CONN);
    if (!conn)
        return false;
    lock_take(&conn->lock);
    bool shared = table_get(original, ENTRY_CONN) == conn && conn->descriptors < UINT16_MAX &&
                  table_get(fd, ENTRY_CONN) != conn && table_set(fd, ENTRY_CONN, conn);
    conn->descriptors += shared;
    lock_drop(&conn->lock);
    return shared;
}

void descriptors_add_duplicate(int fd, int original)
{
    if (fd == original || !session_is_mine() || !enter_new(fd))
        return;
    struct epoll_set *set = table_get(original, ENTRY_EPOLL_SET);
    if (set)
        epoll_set_duplicate(set, fd);
    else if (table_entry(original) == ENTRY_UNKNOWN)
        table_set(fd, ENTRY_CONN, NULL);
    else
        share_conn(fd, original);
    guard_leave();
}

static bool join_twin(int fd)
{
    struct stat own;
    struct stat other;
    if (fstat(fd, &own) != 0)
        return false;
    for (int twin = 0; twin < TWIN_SEARCH_END; twin++)
        if (table_get(twin, ENTRY_CONN) && fstat(twin, &other) == 0 && other.st_ino == own.st_ino)
            return twin == fd || share_conn(fd, twin);
    return false;
}

/* Returns the new conn, locked, or NULL. */
static struct conn *classify(int fd)
{
    int family = kernel_option(fd, SOL_SOCKET, SO_DOMAIN);
    if ((family < 0 && errno == EBADF) || !session_is_mine())
        return NULL;
    bool tracked =
        family >= 0 && is_tracked_kind(fd, family) && !kernel_option(fd, SOL_SOCKET, SO_ACCEPTCONN);
    struct conn *conn = tracked && !join_twin(fd) ? create(fd, family) : NULL;
    if (!conn) {
        table_classify(fd, ENTRY_IGNORED, NULL);
        return NULL;
    }

    struct socket_address peer = {.size = sizeof peer.storage};
    bool connected = getpeername(fd, &peer.any, &peer.size) == 0;
    if ((connected && !ends_of_found(conn, &peer)) || !table_classify(fd, ENTRY_CONN, conn)) {
        table_classify(fd, ENTRY_IGNORED, NULL);
        conn_destroy(conn);
    } else if (connected) {
        conn->spawns--; /* whoever passed it on may still have it */
        conn_open(conn, PLAN_FOUND);
    }
    return conn;
}

struct conn *conn_discover(int fd)
{
    if (!session.started || !guard_enter())
        return NULL;
    struct conn *conn = classify(fd);
    if (conn)
        conn_leave(conn);
    else
        guard_leave();
    return table_get(fd, ENTRY_CONN);
}

/* Keeps the socket open for the pump. Returns whether that is under the host's own number. */
static bool linger(struct conn *conn, int fd, bool may_keep)
{
    struct link *link = conn->link;
    watches_remove(conn);
    readiness_withdraw(link);
    pump_leave(link);
    /* The last close will be the pump's, which must not wait. */
    struct linger option = {0};
    socklen_t size = sizeof option;
    if (!REAL(getsockopt)(fd, SOL_SOCKET, SO_LINGER, &option, &size) && option.l_linger)
        REAL(setsockopt)(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, size);

    bool keeps = !own_duplicate(fd, &conn->fd);
    if (keeps && !may_keep) {
        conn_obstruct(conn, "out of descriptors");
        link_advance(link);
        conn_destroy(conn);
        return false;
    }
    if (keeps) {
        REAL(fcntl64)(fd, F_SETFD, FD_CLOEXEC);
        table_set(fd, ENTRY_OWN, &conn->fd);
    }
    conn->descriptors = 0;
    return keeps;
}

static bool close_conn(struct conn *conn, int fd, bool may_keep)
{
    if (table_get(fd, ENTRY_CONN) != conn || detach(conn, fd, ENTRY_IGNORED))
        return false;
    if (!conn_is_dormant(conn) && !conn_is_idle(conn))
        conn_refresh(conn);
    if (conn->link && !conn_is_dormant(conn)) {
        conn->link->kernel_ready_stale = true;
        delivery_close(conn->link);
        if (delivery_lingers(conn->link))
            return linger(conn, fd, may_keep);
        intake_discard(conn->link);
    }
    conn_destroy(conn);
    return false;
}

bool descriptors_close(int fd, bool may_keep)
{
    uintptr_t entry = table_entry(fd);
    if (entry == ENTRY_IGNORED || !session_is_mine())
        return false;
    struct conn *conn = table_get(fd, ENTRY_CONN);
    struct epoll_set *set = table_get(fd, ENTRY_EPOLL_SET);
    if (!(conn || set) || !guard_enter()) {
        table_set(fd, ENTRY_IGNORED, NULL);
        return false;
    }
    if (set) {
        epoll_set_close(set, fd);
        guard_leave();
        return false;
    }
    lock_take(&conn->lock);
    bool keeps = close_conn(conn, fd, may_keep);
    conn_leave(conn);
    return keeps;
}

void descriptors_vacate(int fd)
{
    if (!descriptors_is_own(fd)) {
        descriptors_close(fd, false);
        return;
    }
    bool excluded = guard_exclude();
    _Atomic int *holder = table_get(fd, ENTRY_OWN);
    if (holder && (!excluded || !own_duplicate(fd, holder)))
        atomic_store(holder, -1);
    table_set(fd, ENTRY_IGNORED, NULL);
    guard_admit();
}
