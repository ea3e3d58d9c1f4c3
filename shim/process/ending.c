#include "shim/process/ending.h"

#include "core/stream/closing.h"
#include "shim/background/fatal.h"
#include "shim/background/pump.h"
#include "shim/background/threads.h"
#include "shim/conn/line.h"
#include "shim/conn/slot.h"
#include "shim/drive/advance.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/refresh.h"
#include "shim/drive/settle.h"
#include "shim/drive/sweep.h"
#include "shim/drive/visit.h"
#include "shim/io/input.h"
#include "shim/io/obstacle.h"
#include "shim/io/output.h"
#include "shim/process/streams.h"
#include "shim/runtime/limit.h"
#include "shim/wait/epoll_set.h"
#include "shim/wait/readiness.h"

#include <linux/sockios.h>
#include <string.h>
#include <sys/wait.h>

#define DRAIN_POLL_NS (NS_PER_MS / 2)

struct drain {
    enum { GOES_ON, EXITS, IS_KILLED } process;
    bool is_impatient; /* it is a signal that came while the process was ending already */
    uint64_t began_ns;
    bool has_waited;
    bool owes;
};

/* A server's hang lasts while its client waits. A client that exits has stopped waiting. */
static bool hangs_in_vain(struct link *link)
{
    const struct stream *output = link_output(link);
    return !link->settle.has_deadline &&
           (output->queue.waiting || output->state == STREAM_ENDING) &&
           (link->out == UP || (readiness_of_kernel(link) & POLLRDHUP));
}

/* A peer must not have to wait for the end of a process that only other connections keep alive.
 * stdio has yet to flush, and a thread that is blocked in a write would get SIGPIPE. */
static bool may_hang_up(struct conn *conn)
{
    return conn->state == CONN_OPEN && conn->descriptors && !conn->plan.obstacle &&
           conn->plan.scope.snapshot && !conn_may_be_shared(conn) &&
           (conn->link ||
            !kernel_count(conn->fd, conn->family == AF_UNIX ? SIOCOUTQ : SIOCOUTQNSD));
}

static void close_for_end(struct conn *conn, const struct drain *drain)
{
    if (drain->has_waited && may_hang_up(conn) && (conn->link || link_open(conn)))
        output_hang_up(conn->link);
    struct link *link = conn->link;
    if (!link || link->output.host_closed)
        return;
    /* A signal makes the process wait for bytes, but not for a FIN alone. */
    bool waits = drain->process == EXITS || link->line.in_line || output_is_owed(link);
    if (waits || link->output.hangs_up)
        link_finish(link);
    if (!waits)
        flow_hurry(&link->flow, link->out, NULL);
}

static void drain_conn(struct conn *conn, void *context)
{
    struct drain *drain = context;
    if (!conn->link && (!drain->has_waited || drain->process == GOES_ON))
        return;
    conn_refresh(conn);
    if (conn->link)
        readiness_doubt(conn->link);
    if (drain->process != GOES_ON)
        close_for_end(conn, drain);
    else if (conn->link && conn->link->line.in_line && flow_is_framed(&conn->link->flow))
        flow_lose_track(&conn->link->flow, true,
                        "the process hands the connection on in mid-message" USE_RELAY);
    if (conn->link)
        link_settle(conn->link);
    struct link *link = conn->link;
    if (!link || !output_is_owed(link))
        return;

    uint64_t limit_ns =
        drain->began_ns + (drain->is_impatient ? 0 : conn->plan.scope.snapshot->set->drain_ns);
    if (hangs_in_vain(link)) {
        if (link_output(link)->queue.bytes)
            scope_report(&conn->plan.scope, EVENT_NOTICE, NULL, NOTICE_HANG_ENDED);
        flow_let_go(&link->flow, NULL);
    } else if (link_now_ns(link) >= limit_ns) {
        obstacle_raise(conn, REASON_DRAIN_OVER);
    }
    if (conn->plan.obstacle)
        line_hurry(conn_slot(conn));
    if (link_now_ns(link) < limit_ns + DRAIN_GRACE_NS)
        drain->owes = true;
    else
        obstacle_abandon(link, REASON_NOT_READ);
}

static void drain_all(struct drain drain)
{
    int saved_errno = errno;
    drain.began_ns = now_ns();
    for (drain.owes = true; drain.owes && atomic_load(&link_count); drain.has_waited = true) {
        drain.owes = false;
        conn_each(drain_conn, &drain);
        if (drain.owes)
            kernel_nap(DRAIN_POLL_NS);
    }
    errno = saved_errno;
}

static void release(struct conn *conn, void *unused)
{
    (void)unused;
    if (conn->link) {
        input_put_back(conn->link);
        line_leave(conn->link);
    }
    slot_release(conn, conn_may_be_shared(conn) &&
                           (conn->link || atomic_load(&conn_slot(conn)->has_draws)));
}

static void release_at_exit(struct conn *conn, void *unused)
{
    if (conn->link && !conn->link->output.host_closed)
        output_set_aborts(conn->link, input_has_unread(conn->link));
    if (conn->link)
        input_close(conn->link);
    slot_count_closing(conn);
    release(conn, unused);
}

static void end(struct drain drain)
{
    drain.is_impatient =
        atomic_exchange(&attachment.runtime.is_ending, true) && drain.process == IS_KILLED;
    threads_forbid(true);
    drain_all(drain);
    atomic_store(&attachment.leaving, true);
    conn_each_quietly(release_at_exit, NULL);
    if (guard_enter()) {
        attachment_leave();
        guard_leave();
    }
}

void ending_by_exit(void)
{
    if (!attachment_is_mine())
        return;
    int saved_errno = errno;
    streams_notice(NULL);
    end((struct drain){.process = EXITS});
    errno = saved_errno;
}

void ending_by_signal(void)
{
    end((struct drain){.process = IS_KILLED});
}

void ending_drain(void)
{
    if (attachment_is_mine())
        drain_all((struct drain){.process = GOES_ON});
}

void ending_before_exec(void)
{
    if (!attachment_is_mine())
        return;
    threads_park();
    conn_each_quietly(release, NULL);
    limit_enforce();
}

static void reclaim(struct conn *conn, void *unused)
{
    (void)unused;
    conn->used = true;
    if (conn->plan.scope.snapshot)
        conn_claim_slot(conn);
}

void ending_after_exec(void)
{
    if (!attachment_is_mine())
        return;
    conn_each_quietly(reclaim, NULL);
    if (!threads_resume())
        ending_let_go("out of threads");
}

static void obstruct(struct conn *conn, void *reason)
{
    if (conn->link)
        obstacle_raise(conn, reason);
}

void ending_let_go(const char *reason)
{
    conn_each(obstruct, (void *)reason);
    drain_all((struct drain){.process = GOES_ON});
}

void ending_withdraw(void)
{
    attachment_withdraw();
    atomic_store(&sweep_edition, attachment_edition());
    link_count = conns_dormant = 0;
    atomic_store(&epoll_sets_intervene, false);
    for (int fd = 0, end = table_end(); fd < end; fd++)
        table_set(fd, ENTRY_IGNORED);
}

/* The conn itself stays, since a thread of the host's may be waiting in it. */
static void retire(struct conn *conn, void *unused)
{
    (void)unused;
    if (conn->link) {
        input_abandon(conn->link);
        link_close(conn->link);
    }
    if (slot_is_real(conn))
        atomic_store(&conn_slot(conn)->is_obstructed, false);
    release(conn, NULL);
    if (!conn->descriptors)
        own_close(&conn->fd);
}

/* Takes up every connection, the dormant ones too. Returns the newest rule that they have seen, or
 * NEVER if there is no connection. */
static uint64_t awaken_all(void)
{
    uint64_t newest = NEVER;
    for (int fd = 0, end = table_end(); fd < end; fd++) {
        struct conn *conn = table_get(fd, ENTRY_CONN);
        if (!conn || !conn_enter(conn, fd))
            continue;
        const struct snapshot *snapshot = conn->plan.scope.snapshot;
        if (snapshot && newest == NEVER) {
            newest = 0;
            for (uint32_t i = 0; i < snapshot->set->rule_count; i++)
                newest = greatest(newest, snapshot->set->rules[i].instance);
        }
        conn_leave(conn);
    }
    return newest;
}

void ending_stand_down(const char *reason, bool host_may_connect)
{
    threads_forbid(true);
    uint64_t newest = awaken_all();
    ending_let_go(reason);
    for (int fd = 0, end = table_end(); fd < end; fd++) {
        const struct conn *conn = table_get(fd, ENTRY_CONN);
        if (conn && atomic_load(&conn_slot(conn)->line))
            line_await(fd, NS_PER_S);
    }
    threads_park();
    if (reason)
        attachment_lapse(attachment.own_pid, NULL, host_may_connect ? 0 : newest, reason);
    atomic_store(&attachment.leaving, true);
    conn_each_quietly(retire, NULL);
    limit_enforce();
    if (guard_exclude()) {
        fatal_disarm();
        pump_clear();
        attachment_leave();
    }
    ending_withdraw();
    guard_admit();
}

/* As wait gives it. It is the last field of the line. */
static int status_of_main(void)
{
    char path[64];
    char line[1024];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", attachment.identity.pid);
    kernel_read_text(path, line, sizeof line);
    const char *field = strrchr(line, ' ');
    return field ? (int)text_leading_number(field + 1) : 0;
}

void ending_outlived(void)
{
    uint32_t count = threads_of_host();
    if (count == 1) { /* a thread of the shim's that was just starting may have hidden one */
        kernel_nap(NS_PER_MS);
        count = threads_of_host();
    }
    if (count > 1)
        return;
    ending_drain();
    ending_stand_down(count ? NULL
                            : "the main thread has ended, and without /proc the shim's threads "
                              "might keep the process alive" USE_RELAY,
                      true);
    /* The kernel would report the status of the last thread. With none to report, that thread
     * calls exit if glibc would have. */
    int status = count ? status_of_main() : 0;
    if (WIFSIGNALED(status))
        fatal_die_of(WTERMSIG(status));
    if (status)
        REAL(_exit)(WEXITSTATUS(status));
}
