#include "shim/process.h"

#include "shim/delivery.h"
#include "shim/epoll_set.h"
#include "shim/intake.h"
#include "shim/outbound.h"
#include "shim/pump.h"
#include "shim/slot.h"
#include "shim/watcher.h"

#include <pthread.h>
#include <stdio_ext.h>
#include <string.h>

#define DRAIN_POLL_NS (NS_PER_MS / 2)
#define DRAIN_GRACE_NS NS_PER_S /* for the bytes that are let go when the time is up */

static __thread bool fork_excluded;

/* libc's own stdin and stdout, which unlike any that the host puts in their place are never freed.
 */
static FILE *standard_streams[2];

static void before_fork(void)
{
    atomic_fetch_add(&session.spawns, 1);
    fork_excluded = guard_exclude();
    if (fork_excluded)
        epoll_sets_share();
}

static void after_fork_in_child(void)
{
    if (fork_excluded) {
        session_forked();
        pump_forked();
        epoll_sets_forked();
        conns_forked();
        watcher_prepare();
    }
    guard_forked(fork_excluded);
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    standard_streams[STDIN_FILENO] = stdin;
    standard_streams[STDOUT_FILENO] = stdout;
    real_resolve();
    session_start();
    watcher_prepare();
    pthread_atfork(before_fork, guard_admit, after_fork_in_child);
    errno = saved_errno;
}

struct drain {
    bool exits;
    uint64_t began_ns;
    bool owes;
};

/* A server's hang lasts while its client waits. A client that exits has stopped waiting. */
static bool hangs_in_vain(struct link *link)
{
    const struct stream *output = link_output(link);
    return !link->has_deadline && (output->queue.waiting || output->state == STREAM_ENDING) &&
           (link->out == UP || (link_kernel_ready(link) & POLLRDHUP));
}

static void drain_conn(struct conn *conn, void *context)
{
    struct drain *drain = context;
    if (!conn->link)
        return;
    conn_refresh(conn);
    conn->link->kernel_ready_stale = true;
    if (drain->exits && !conn->link->host_closed)
        delivery_close(conn->link);
    link_settle(conn->link);
    struct link *link = conn->link;
    if (!link || !delivery_is_owed(link))
        return;

    uint64_t limit_ns = drain->began_ns + conn->plan.scope.rules->set->drain_ns;
    if (hangs_in_vain(link)) {
        if (link_output(link)->queue.bytes)
            scope_report(&conn->plan.scope, EVENT_NOTICE, NULL,
                         "the process is ending: the bytes that a hang held are sent");
        flow_let_go(&link->flow, NULL);
    } else if (link_now_ns(link) >= limit_ns) {
        conn_obstruct(conn,
                      "the process is ending, and --drain has run out: held bytes go at once");
    }
    if (link_now_ns(link) < limit_ns + DRAIN_GRACE_NS)
        drain->owes = true;
    else
        link_abandon(link, "the process ended while the peer was not reading: bytes are lost");
}

static void drain_all(bool exits)
{
    static const _Atomic uint32_t never_changes;
    struct drain drain = {exits, now_ns(), true};
    while (drain.owes && atomic_load(&link_count)) {
        drain.owes = false;
        conn_each(drain_conn, &drain);
        if (drain.owes)
            futex_wait(&never_changes, 0, now_ns() + DRAIN_POLL_NS);
    }
}

static void release_at_exit(struct conn *conn, void *unused)
{
    (void)unused;
    if (conn->link)
        intake_discard(conn->link);
    slot_count_closing(conn);
    slot_release(conn);
}

void process_notice_stdio(FILE *stream)
{
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++) {
        bool was_used = stream == standard_streams[fd] && __fbufsize(stream);
        struct conn *conn = was_used ? conn_tracked(fd) : NULL;
        if (conn)
            outbound_give_up(conn, fd, "the program used the socket through stdio");
    }
}

__attribute__((destructor)) void process_exit(void)
{
    if (!session_is_mine())
        return;
    int saved_errno = errno;
    process_notice_stdio(standard_streams[STDIN_FILENO]);
    process_notice_stdio(standard_streams[STDOUT_FILENO]);
    drain_all(true);
    atomic_store(&session.leaving, true);
    conn_each(release_at_exit, NULL);
    if (guard_enter()) {
        session_leave();
        guard_leave();
    }
    errno = saved_errno;
}

static bool keeps_preload(char *const environment[])
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            return strstr(*environment, "libsnag") != NULL;
    return false;
}

void process_before_spawn(char *const environment[])
{
    atomic_fetch_add(&session.spawns, 1);
    if (!session.started || keeps_preload(environment) || !guard_enter())
        return;
    session_notice("starts a program without LD_PRELOAD, which will have no faults");
    guard_leave();
}

void process_before_limit(int resource, uint64_t limit)
{
    if (resource != RLIMIT_NPROC || limit > 1 || !session_is_mine() || !guard_enter())
        return;
    watcher_start(STDERR_FILENO);
    pump_keep();
    guard_leave();
}

static void release_at_exec(struct conn *conn, void *unused)
{
    (void)unused;
    struct link *link = conn->link;
    if (link && conn->descriptors && link_input(link)->queue.bytes > link->borrowed_bytes &&
        !(REAL(fcntl64)(conn->fd, F_GETFD) & FD_CLOEXEC))
        scope_report(&conn->plan.scope, EVENT_NOTICE, NULL,
                     "exec with held input that the process had begun to read: it is lost");
    slot_release(conn);
}

void process_before_exec(char *const environment[])
{
    int saved_errno = errno;
    if (session_is_mine()) {
        drain_all(false);
        conn_each(release_at_exec, NULL);
    }
    process_before_spawn(environment);
    errno = saved_errno;
}

static void reclaim(struct conn *conn, void *unused)
{
    (void)unused;
    conn->used = true;
    if (conn->plan.scope.rules)
        slot_claim(conn, conn->plan.scope.rules);
}

void process_after_exec(void)
{
    if (session_is_mine())
        conn_each(reclaim, NULL);
}
