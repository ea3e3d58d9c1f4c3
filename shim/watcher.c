#include "shim/watcher.h"

#include "shim/ending.h"
#include "shim/fatal.h"
#include "shim/link.h"
#include "shim/pump.h"
#include "shim/sweep.h"
#include "shim/threads.h"

#include <limits.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>

#define TICK_NS (250 * NS_PER_MS)
#define IDLE_NS NS_PER_S
#define PRESIZED_DESCRIPTORS 16384

static void run(void);
static void rouse(void);

static struct {
    struct thread thread;
    struct epitaph epitaph;
    _Atomic uint32_t epitaph_rest; /* where it points until there is a process slot */
    _Atomic bool stands_in;
    _Atomic bool has_grown_table;
    struct rules *rules;
    uint64_t edge_ns;
    uint64_t busy_ns; /* when the process last had a link */
    _Atomic uint64_t counted_ns;
    _Atomic bool host_has_threads;
} watcher = {.thread = {.name = "snag-watcher", .run = run, .rouse = rouse}};

static void rouse(void)
{
    futex_wake(&atomic_load(&session.edition)->generation, INT_MAX);
}

void watcher_nudge(uint16_t member)
{
    atomic_store(&session.board->processes[(member - 1U) % BOARD_PROCESSES].is_nudged, true);
    rouse();
}

static bool host_has_threads(void)
{
    if (__libc_single_threaded)
        return false;
    uint64_t now = now_ns();
    if (now >= atomic_load(&watcher.counted_ns) + TICK_NS) {
        atomic_store(&watcher.counted_ns, now);
        atomic_store(&watcher.host_has_threads, threads_of_host() > 1);
    }
    return atomic_load(&watcher.host_has_threads);
}

static bool is_needed(void)
{
    return atomic_load(&link_count) || !session_is_within_reach() || host_has_threads();
}

/* Returns whether the connections need a sweep. Inside the guard. */
static bool follow_rules(uint64_t now)
{
    struct rules *newer = session_newer_rules(watcher.rules, now);
    if (newer) {
        rules_release(watcher.rules);
        watcher.rules = newer;
    }
    bool is_nudged = session.member && atomic_exchange(&session_process()->is_nudged, false);
    if (!atomic_exchange(&watcher.stands_in, false) && !is_nudged && !newer &&
        now < watcher.edge_ns)
        return false;
    watcher.edge_ns = watcher.rules ? ruleset_next_edge_ns(watcher.rules->set, now) : NEVER;
    return true;
}

/* Inside the guard. */
static bool retires(uint64_t now)
{
    if (atomic_load(&link_count) || pump_is_running())
        watcher.busy_ns = now;
    if (now < watcher.busy_ns + IDLE_NS)
        return false;
    fatal_disarm();
    return !is_needed() && thread_retires(&watcher.thread, is_needed);
}

static void run(void)
{
    int32_t tid = gettid();
    epitaph_aim(&watcher.epitaph, &watcher.epitaph_rest);
    libc.syscall(SYS_set_robust_list, &watcher.epitaph.head, sizeof watcher.epitaph.head);
    watcher.busy_ns = now_ns();
    for (watcher.edge_ns = 0;;) {
        conn_find_daemon();
        if (threads_main_has_ended())
            ending_outlived();
        const _Atomic uint32_t *word = &atomic_load(&session.edition)->generation;
        uint32_t generation = atomic_load(word);
        uint64_t now = now_ns();

        guard_return();
        bool sweeps = follow_rules(now);
        bool ends = thread_pauses(&watcher.thread) || (!sweeps && retires(now));
        session_show_watcher(&watcher.epitaph, ends ? 0 : tid);
        guard_leave();
        if (ends)
            return;
        if (sweeps)
            sweep_now();
        futex_wait(word, generation, least(watcher.edge_ns, now + TICK_NS));
    }
}

/* In a process with threads, each growth of the kernel's descriptor table stalls the caller for
 * tens of milliseconds. A host that had no thread before ours must not pay for that. */
static void presize_descriptor_table(int fd)
{
    struct rlimit64 limit;
    if (!__libc_single_threaded || REAL(prlimit64)(0, RLIMIT_NOFILE, NULL, &limit) != 0)
        return;
    int last = (int)least(limit.rlim_cur, PRESIZED_DESCRIPTORS) - 1;
    int copy = REAL(fcntl64)(fd, F_DUPFD_CLOEXEC, last);
    if (copy >= 0)
        REAL(close)(copy);
    atomic_store(&watcher.has_grown_table, true);
}

bool watcher_has_grown_table(void)
{
    return atomic_load(&watcher.has_grown_table);
}

void watcher_review(int fd)
{
    if (atomic_load(&watcher.thread.runs) || !is_needed())
        return;
    presize_descriptor_table(fd);
    if (!thread_start(&watcher.thread) && !session_is_within_reach())
        session_notice(
            "cannot start a thread: idle connections will feel changes at their next use");
}

void watcher_stand_in(void)
{
    atomic_store(&watcher.stands_in, true);
}

void watcher_forked(void)
{
    watcher.counted_ns = 0;
}
