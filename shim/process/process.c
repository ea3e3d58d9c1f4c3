#include "shim/process/process.h"

#include "shim/background/fatal.h"
#include "shim/background/pump.h"
#include "shim/background/rule_thread.h"
#include "shim/background/threads.h"
#include "shim/conn/slot.h"
#include "shim/drive/lifecycle.h"
#include "shim/drive/sweep.h"
#include "shim/drive/visit.h"
#include "shim/io/input.h"
#include "shim/process/ending.h"
#include "shim/process/streams.h"
#include "shim/runtime/sandbox.h"
#include "shim/wait/epoll_set.h"

#include <pthread.h>

static __thread bool fork_excluded;

static void put_back(struct conn *conn, void *unused)
{
    (void)unused;
    if (conn->link)
        input_put_back(conn->link);
}

void process_share(void)
{
    atomic_fetch_add(&attachment.spawns, 1);
    if (atomic_load(&link_count))
        conn_each_quietly(put_back, NULL);
}

static void before_fork(void)
{
    process_share();
    fork_excluded = (attachment.started || attachment.only_looks_on) && guard_exclude();
    if (fork_excluded)
        epoll_sets_share();
}

static void begin_child(bool by_libc, bool shares_descriptors)
{
    if (attachment.only_looks_on) {
        attachment.only_looks_on = fork_excluded;
        guard_forked();
    }
    if (!attachment.started)
        return;
    if (fork_excluded && !shares_descriptors) {
        attachment_forked();
        threads_forked(by_libc);
        attachment_tie_lifeline();
        rule_thread_forked();
        pump_clear();
        epoll_sets_forked();
        conns_forked();
        fatal_disarm();
    } else {
        attachment_lapse(
            getpid(), NULL, 0,
            shares_descriptors
                ? "a child that shares its parent's descriptor table has no faults" USE_RELAY
                : "a child that was forked while the shim was busy has no faults" USE_RELAY);
        ending_withdraw();
    }
    guard_forked();
}

static void after_fork_in_child(void)
{
    begin_child(true, false);
}

static void after_unseen_fork(bool was_quiet)
{
    int saved_errno = errno;
    atomic_fetch_add(&attachment.spawns, 1);
    fork_excluded = was_quiet && guard_exclude();
    begin_child(false, false);
    errno = saved_errno;
}

/* The first handler to be registered is the last to run, after every library's destructors. */
static void at_exit(int status, void *unused)
{
    (void)status;
    (void)unused;
    ending_by_exit();
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    real_resolve();
    real_find_libc();
    guard_start(after_unseen_fork);
    threads_prepare();
    pump_prepare(conn_attend);
    rule_thread_prepare((struct rule_thread_duties){sweep_find_daemon, sweep_now, ending_outlived});
    fatal_prepare(ending_by_signal);
    attachment.runtime.find_records = slot_find_records;
    bool has_started = attachment_start();
    if (has_started || attachment.only_looks_on)
        pthread_atfork(before_fork, guard_admit, after_fork_in_child);
    if (!has_started) {
        ending_withdraw();
        errno = saved_errno;
        return;
    }
    atomic_store(&sweep_edition, attachment_edition());
    on_exit(at_exit, NULL);
    (void)at_quick_exit(ending_by_exit);
    streams_start();
    errno = saved_errno;
}

bool process_before_change(void)
{
    if (!attachment_is_mine())
        return false;
    threads_park();
    return true;
}

static void review_rule_thread(struct conn *conn, void *is_done)
{
    if (!*(bool *)is_done)
        rule_thread_review(conn->fd);
    *(bool *)is_done = true;
}

void process_after_change(bool is_followed)
{
    if (!is_followed)
        return;
    attachment_privileges_changed();
    if (!threads_resume())
        ending_let_go("the process can no longer start threads" USE_RELAY);
    conn_each_quietly(review_rule_thread, &(bool){false});
}

struct bare_fork process_before_bare_fork(unsigned long flags)
{
    if (flags & CLONE_VM) {
        if (!(flags & CLONE_THREAD))
            process_share();
        if (!(flags & CLONE_VFORK)) /* glibc does not know that another runs in this memory */
            libc.is_single_threaded = "";
        return (struct bare_fork){0};
    }
    int saved_errno = errno;
    struct bare_fork fork = {.is_followed = process_before_change()};
    if (fork.is_followed) {
        fork.host_has_threads = threads_of_host() > 1;
        fork.shares_descriptors = flags & CLONE_FILES;
        before_fork();
    }
    errno = saved_errno;
    return fork;
}

void process_after_bare_fork(struct bare_fork fork, bool is_child)
{
    if (!fork.is_followed)
        return;
    int saved_errno = errno;
    if (is_child) {
        begin_child(false, fork.shares_descriptors);
        /* The host's other threads may have held any of glibc's locks. */
        if (fork.host_has_threads)
            threads_forbid(false);
    } else {
        guard_admit();
        process_after_change(true);
    }
    errno = saved_errno;
}

bool process_before_filter(const struct sock_fprog *filter)
{
    /* A vfork child's filter is not its parent's, though their memory is the same. */
    if (attachment.started && !attachment_is_mine())
        return false;
    int saved_errno = errno;
    struct sandbox_verdict verdict = sandbox_judge(filter);
    if (verdict.call && attachment.started) {
        static char reason[sizeof(struct event){0}.reason];
        (void)snprintf(
            reason, sizeof reason,
            "the process's seccomp filter forbids %s, so it has no more faults" USE_RELAY,
            verdict.call);
        ending_stand_down(reason, verdict.host_may_connect);
    }
    bool is_followed = process_before_change();
    atomic_fetch_or(&sandbox_forbidden, verdict.forbidden);
    errno = saved_errno;
    return is_followed;
}

void process_before_thread_exit(void)
{
    if (!attachment_is_mine() || kernel_thread_id() != attachment.own_pid || threads_of_host() != 1)
        return;
    ending_by_exit();
    threads_park();
}
