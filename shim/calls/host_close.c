#include "shim/calls/host_close.h"

#include "shim/background/pump.h"
#include "shim/calls/descriptors.h"
#include "shim/conn/options.h"
#include "shim/drive/advance.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/drive/settle.h"
#include "shim/drive/visit.h"
#include "shim/io/input.h"
#include "shim/io/obstacle.h"
#include "shim/io/output.h"
#include "shim/wait/epoll_entry.h"
#include "shim/wait/readiness.h"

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
    if (option.l_onoff && !option.l_linger && conn->family != AF_UNIX)
        output_set_aborts(link, true);
    bool waits = option.l_onoff && option.l_linger;
    if (waits) /* the last close will be the pump's, which must not wait */
        options_set_linger(fd, false);
    waits &= conn->family != AF_UNIX && !link->output.aborts;

    bool keeps = !own_duplicate(fd, &conn->fd);
    if (keeps && !may_keep) {
        obstacle_raise(conn, "out of descriptors");
        link_advance(link);
        if (flow_held_bytes(&link->flow, link->out))
            obstacle_abandon(
                link, "out of descriptors: the bytes that a close left behind are lost" USE_RELAY);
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
        obstacle_raise(conn, "a descriptor was closed while it was in an epoll set, and its "
                             "duplicate lives on" USE_RELAY);
        if (conn->link)
            link_settle(conn->link);
        epoll_entries_publish(conn, false, 0, 0);
    }
    /* Where one socket has come unseen, the next may. */
    if (descriptors_detach(conn, fd, conn->is_found ? ENTRY_UNKNOWN : ENTRY_VACANT))
        return (struct closing){0};
    if (!conn_is_dormant(conn) && !conn_is_idle(conn))
        conn_refresh(conn);
    if (conn->link && !conn_is_dormant(conn)) {
        readiness_doubt(conn->link);
        link_finish(conn->link);
        input_put_back(conn->link);
        if (output_lingers(conn->link))
            return linger(conn, fd, may_keep);
        input_close(conn->link);
    }
    conn_destroy(conn);
    return (struct closing){0};
}

bool host_close(int fd, bool may_keep)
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

void host_close_vacate(int fd)
{
    if (!descriptors_is_own(fd)) {
        host_close(fd, false);
        return;
    }
    bool excluded = guard_exclude();
    _Atomic int *holder = table_get(fd, ENTRY_OWN);
    if (holder && (!excluded || !own_duplicate(fd, holder)))
        atomic_store(holder, -1);
    table_set(fd, ENTRY_VACANT);
    guard_admit();
}
