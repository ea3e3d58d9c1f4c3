#include "shim/calls/descriptors.h"

#include "shim/background/pump.h"
#include "shim/conn/options.h"
#include "shim/conn/slot.h"
#include "shim/io/dial.h"
#include "shim/io/input.h"
#include "shim/io/output.h"
#include "shim/wait/epoll_entry.h"
#include "shim/wait/readiness.h"

#include <string.h>

/* The host has one descriptor less of the conn. Returns whether it has another. */
static bool detach(struct conn *conn, int fd, uintptr_t successor)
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
    if (table_get(fd, ENTRY_CONN) == conn && !detach(conn, fd, ENTRY_UNKNOWN))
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

static struct conn *create(int fd, int family)
{
    if (fd < TABLE_SIZE)
        return conn_create(fd, family);
    attachment_untracked("a descriptor's number is above 1048575: its connection passes untouched");
    return NULL;
}

void descriptors_add_socket(int fd, int family, int type, int protocol)
{
    if (!enter_new(fd))
        return;
    struct conn *conn = ends_are_tracked(family, type, protocol) ? create(fd, family) : NULL;
    table_set(fd, conn ? entry_of(ENTRY_CONN, conn) : ENTRY_IGNORED);
    if (conn)
        conn_leave(conn);
    else
        guard_leave();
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
    bool is_known = table_entry(listener) == ENTRY_LISTENER;
    struct conn *conn = is_known || is_tracked_kind(fd, family) ? create(fd, family) : NULL;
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
    if (conn->link)
        options_review(conn->link);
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
        conn->link->read_spawns = 0;
    conn_leave(conn);
}

void descriptors_share_sent(const struct msghdr *message)
{
    each_passed(message, share);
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
                  table_get(fd, ENTRY_CONN) != conn && table_set(fd, entry_of(ENTRY_CONN, conn));
    conn->descriptors += shared;
    lock_drop(&conn->lock);
    return shared;
}

void descriptors_add_duplicate(int fd, int original)
{
    if (fd == original || !attachment_is_mine() || !enter_new(fd))
        return;
    struct epoll_set *set = table_get(original, ENTRY_EPOLL_SET);
    if (set)
        epoll_set_duplicate(set, fd);
    else if (!share_conn(fd, original) && !table_get(original, ENTRY_OWN))
        table_set(fd, table_get(original, ENTRY_CONN) ? ENTRY_UNKNOWN : table_entry(original));
    guard_leave();
}

/* A socket may come more than once, as it does under inetd. */
static bool join_twin(int fd, uint64_t cookie)
{
    for (int twin = 0, end = table_end(); cookie && twin < end; twin++) {
        const struct conn *conn = table_get(twin, ENTRY_CONN);
        if (conn && conn->cookie == cookie)
            return twin == fd || share_conn(fd, twin);
    }
    return false;
}

/* The process that read a request keeps what was drawn for it. */
static void report_firings_left_behind(struct conn *conn, const uint16_t active[STACK_MAX])
{
    struct scope *scope = &conn->plan.scope;
    const struct ruleset *set = scope->snapshot ? scope->snapshot->set : NULL;
    for (uint32_t i = 0; set && *active && i < set->rule_count; i++)
        for (int k = 0; k < STACK_MAX && set->rules[i].unit != UNIT_CONNECTION; k++)
            if (active[k] == set->rules[i].counter + 1)
                scope_skipped(scope, &set->rules[i],
                              "another process has taken the connection over in mid-exchange");
}

/* Returns the new conn, locked, or NULL. */
static struct conn *classify(int fd)
{
    int family = kernel_option(fd, SOL_SOCKET, SO_DOMAIN);
    if ((family < 0 && errno == EBADF) || !attachment_is_mine())
        return NULL;
    bool tracked =
        family >= 0 && is_tracked_kind(fd, family) && !kernel_option(fd, SOL_SOCKET, SO_ACCEPTCONN);
    uint64_t cookie = tracked ? kernel_cookie(fd) : 0;
    struct conn *conn = tracked && !join_twin(fd, cookie) ? create(fd, family) : NULL;
    if (!conn) {
        table_classify(fd, ENTRY_IGNORED);
        return NULL;
    }
    conn->cookie = cookie;
    conn->is_unusual = conn->is_found = true;
    conn->spawns--; /* whoever passed it on may still have it */

    const struct connection_slot *slot = slot_find(cookie);
    uint16_t active[STACK_MAX] = {0};
    for (int i = 0; slot && i < STACK_MAX; i++)
        active[i] = atomic_load(&slot->active[i]);
    struct socket_address peer = {.size = sizeof peer.storage};
    bool connected = ends_learn_peer(fd, family, &peer);
    if ((connected && !ends_of_found(conn, &peer, slot ? slot->ends.side : SIDE_ANY)) ||
        !table_classify(fd, entry_of(ENTRY_CONN, conn))) {
        table_classify(fd, ENTRY_IGNORED);
        conn_destroy(conn);
    } else if (connected) {
        conn_open(conn, PLAN_FOUND);
        report_firings_left_behind(conn, active);
    }
    return conn;
}

struct conn *conn_discover(int fd)
{
    if (!attachment.started || !guard_enter())
        return NULL;
    struct conn *conn = classify(fd);
    if (conn)
        conn_leave(conn);
    else
        guard_leave();
    return table_get(fd, ENTRY_CONN);
}

/* What a close has come to. */
struct closing {
    bool keeps;         /* the socket stays open under the host's own number */
    uint64_t linger_ns; /* how long the caller is to wait for the bytes, under SO_LINGER */
};

/* Keeps the socket open for the pump. */
static struct closing linger(struct conn *conn, int fd, bool may_keep)
{
    struct link *link = conn->link;
    epoll_entries_remove(conn);
    readiness_withdraw(link);
    pump_leave(link);
    struct linger option = {0};
    REAL(getsockopt)(fd, SOL_SOCKET, SO_LINGER, &option, &(socklen_t){sizeof option});
    link->aborts |= option.l_onoff && !option.l_linger && conn->family != AF_UNIX;
    bool waits = option.l_onoff && option.l_linger;
    if (waits) /* the last close will be the pump's, which must not wait */
        options_set_linger(fd, false);
    waits &= conn->family != AF_UNIX && !link->aborts;

    bool keeps = !own_duplicate(fd, &conn->fd);
    if (keeps && !may_keep) {
        conn_obstruct(conn, "out of descriptors");
        link_advance(link);
        if (flow_held_bytes(&link->flow, link->out))
            link_abandon(link, "out of descriptors: the bytes that a close left behind are lost");
        conn_destroy(conn);
        return (struct closing){0};
    }
    if (keeps) {
        REAL(fcntl64)(fd, F_SETFD, FD_CLOEXEC);
        table_set(fd, entry_of(ENTRY_OWN, &conn->fd));
    }
    conn->descriptors = 0;
    return (struct closing){keeps, waits ? (unsigned)option.l_linger * NS_PER_S : 0};
}

static struct closing close_conn(struct conn *conn, int fd, bool may_keep)
{
    if (table_get(fd, ENTRY_CONN) != conn)
        return (struct closing){0};
    /* The kernel goes on reporting such a registration, and nothing can reach it any more. */
    if (conn->descriptors > 1 && epoll_entries_have(conn, fd) && !conn_is_dormant(conn)) {
        conn_refresh(conn);
        conn_obstruct(conn, "a descriptor was closed while it was in an epoll set, and its "
                            "duplicate lives on");
        if (conn->link)
            link_settle(conn->link);
        epoll_entries_publish(conn, false, 0, 0);
    }
    /* Where one socket has come unseen, the next may. */
    if (detach(conn, fd, conn->is_found ? ENTRY_UNKNOWN : ENTRY_VACANT))
        return (struct closing){0};
    if (!conn_is_dormant(conn) && !conn_is_idle(conn))
        conn_refresh(conn);
    if (conn->link && !conn_is_dormant(conn)) {
        conn->link->kernel_ready_stale = true;
        output_close(conn->link);
        input_put_back(conn->link);
        if (output_lingers(conn->link))
            return linger(conn, fd, may_keep);
        input_close(conn->link);
    }
    conn_destroy(conn);
    return (struct closing){0};
}

bool descriptors_close(int fd, bool may_keep)
{
    uintptr_t entry = table_entry(fd);
    if (entry == ENTRY_IGNORED)
        table_set(fd, ENTRY_VACANT);
    if (entry == ENTRY_VACANT || entry == ENTRY_IGNORED || !attachment_is_mine())
        return false;
    struct conn *conn = table_get(fd, ENTRY_CONN);
    struct epoll_set *set = table_get(fd, ENTRY_EPOLL_SET);
    if (!(conn || set) || !guard_enter()) {
        table_set(fd, ENTRY_VACANT);
        return false;
    }
    if (set) {
        epoll_set_close(set, fd);
        guard_leave();
        return false;
    }
    lock_take(&conn->lock);
    uint32_t serial = atomic_load(&conn->serial);
    struct closing closing = close_conn(conn, fd, may_keep);
    conn_leave(conn);

    int saved_errno = errno;
    for (uint64_t limit_ns = closing.linger_ns ? now_ns() + closing.linger_ns : 0;
         limit_ns && atomic_load(&conn->serial) == serial && now_ns() < limit_ns;)
        if (futex_wait(&conn->serial, serial, now_ns() + NS_PER_MS) == -EINTR)
            break;
    errno = saved_errno;
    return closing.keeps;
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
    table_set(fd, ENTRY_VACANT);
    guard_admit();
}
