#include "shim/calls/descriptors.h"

#include "core/stream/opening.h"
#include "shim/background/pump.h"
#include "shim/conn/options.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/drive/visit.h"
#include "shim/io/input.h"
#include "shim/io/obstacle.h"
#include "shim/wait/epoll_entry.h"

#include <string.h>

bool descriptors_detach(struct conn *conn, int fd, uintptr_t successor)
{
    table_set(fd, successor);
    if (conn->descriptors == 1)
        return false;
    conn->descriptors--;
    epoll_entries_forget(conn, fd);
    if (conn->fd == fd) {
        if (conn->link && !conn_is_dormant(conn))
            pump_leave(conn->link);
        conn->fd = table_find(ENTRY_CONN, conn);
    }
    return true;
}

void descriptors_forget(struct conn *conn, int fd)
{
    if (table_get(fd, ENTRY_CONN) == conn && !descriptors_detach(conn, fd, ENTRY_UNKNOWN))
        conn_destroy(conn);
}

void descriptors_ignore(struct conn *conn)
{
    while (descriptors_detach(conn, conn->fd, ENTRY_IGNORED))
        continue;
    conn_destroy(conn);
}

/* Enters the guard to give a new descriptor its entry. What the number had was closed unseen. */
static bool enter_new(int fd)
{
    if (fd < 0 || !attachment.started)
        return false;
    struct conn *conn = table_get(fd, ENTRY_CONN);
    struct epoll_set *set = table_get(fd, ENTRY_EPOLL_SET);
    _Atomic int *holder = table_get(fd, ENTRY_OWN);
    if ((conn || set || holder) && !attachment_is_mine())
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
    table_set(fd, ENTRY_VACANT);
    return entered;
}

void descriptors_add_socket(int fd, int family, int type, int protocol)
{
    if (!enter_new(fd))
        return;
    struct conn *conn = ends_are_tracked(family, type, protocol) ? conn_create(fd, family) : NULL;
    table_set(fd, conn ? entry_of(ENTRY_CONN, conn) : ENTRY_IGNORED);
    if (conn)
        conn_leave(conn);
    else
        guard_leave();
}

void descriptors_add_accepted(int fd, int listener, const struct socket_address *peer)
{
    if (!enter_new(fd))
        return;
    int family = peer->any.sa_family;
    bool is_known = table_entry(listener) == ENTRY_LISTENER;
    struct conn *conn =
        is_known || ends_are_of_tracked_socket(fd, family) ? conn_create(fd, family) : NULL;
    bool tracks = conn && ends_of_accepted(conn, peer);
    table_set(fd, tracks ? entry_of(ENTRY_CONN, conn) : ENTRY_IGNORED);
    if (!conn) {
        guard_leave();
        return;
    }
    conn->is_unusual = !is_known;
    if (tracks) {
        conn_open(conn, PLAN_OPENING);
        opening_emulate(&conn->plan);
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
    table_set(fd, conn->is_unusual ? ENTRY_IGNORED : ENTRY_LISTENER);
    conn_leave(conn);
}

void descriptors_mark_unusual(int fd)
{
    if (table_entry(fd) == ENTRY_LISTENER)
        table_set(fd, ENTRY_IGNORED);
    struct conn *conn = table_get(fd, ENTRY_CONN);
    if (!conn || !conn_enter(conn, fd))
        return;
    conn->is_unusual = true;
    const char *obstacle = conn->link ? options_review(conn->link) : NULL;
    if (obstacle)
        obstacle_raise(conn, obstacle);
    conn_leave(conn);
}

void descriptors_add_epoll_set(int fd)
{
    if (!enter_new(fd))
        return;
    epoll_set_create(fd);
    guard_leave();
}

void descriptors_add_plain(int fd, uintptr_t entry)
{
    if (!enter_new(fd))
        return;
    table_set(fd, entry);
    guard_leave();
}

static void each_passed(const struct msghdr *message, void (*visit)(int fd))
{
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
         header = CMSG_NXTHDR((struct msghdr *)message, header)) {
        /* The kernel has yet to check a message that is being sent. */
        size_t room =
            message->msg_controllen - (size_t)((char *)header - (char *)message->msg_control);
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= least(header->cmsg_len, room);
             at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
            visit(fd);
        }
    }
}

static void add_unknown(int fd)
{
    descriptors_add_plain(fd, ENTRY_UNKNOWN);
}

void descriptors_add_received(const struct msghdr *message)
{
    each_passed(message, add_unknown);
}

static void share(int fd)
{
    struct conn *conn = table_get(fd, ENTRY_CONN);
    if (!conn || !conn_enter(conn, fd))
        return;
    conn->spawns--;
    if (conn->link)
        input_unclaim(conn->link);
    conn_leave(conn);
}

void descriptors_share_sent(const struct msghdr *message)
{
    each_passed(message, share);
}

void descriptors_add_duplicate(int fd, int original)
{
    if (fd == original || !attachment_is_mine() || !enter_new(fd))
        return;
    struct epoll_set *set = table_get(original, ENTRY_EPOLL_SET);
    if (set)
        epoll_set_duplicate(set, fd);
    else if (!conn_duplicate(fd, original) && !table_get(original, ENTRY_OWN))
        table_set(fd, table_get(original, ENTRY_CONN) ? ENTRY_UNKNOWN : table_entry(original));
    guard_leave();
}
