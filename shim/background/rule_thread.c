#include "shim/background/rule_thread.h"

#include "shim/background/fatal.h"
#include "shim/background/pump.h"
#include "shim/background/threads.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#define TICK_NS (250 * NS_PER_MS)
#define IDLE_NS NS_PER_S
#define PRESIZED_DESCRIPTORS 16384

static void run(void);

static struct {
    struct thread thread;
    struct rule_thread_duties duties;
    struct epitaph epitaph;
    _Atomic uint32_t epitaph_rest; /* where it points until there is a process slot */
    _Atomic uint32_t engaged_links;
    _Atomic bool stands_in;
    _Atomic bool has_grown_table;
    struct snapshot *snapshot;
    uint64_t edge_ns;
    uint64_t busy_ns; /* when a link last needed it */
    _Atomic uint64_t counted_ns;
    _Atomic bool host_has_threads;
} rule_thread = {.thread = {.name = "snag-watcher", .run = run, .rouse = attachment_rouse}};

void rule_thread_prepare(struct rule_thread_duties duties)
{
    rule_thread.duties = duties;
}

static bool host_has_threads(void)
{
    if (libc_is_alone())
        return false;
    static __thread bool has_counted;
    uint64_t now = now_ns();
    if (!has_counted || now >= atomic_load(&rule_thread.counted_ns) + TICK_NS) {
        has_counted = true;
        atomic_store(&rule_thread.counted_ns, now);
        atomic_store(&rule_thread.host_has_threads, threads_of_host() > 1);
    }
    return atomic_load(&rule_thread.host_has_threads);
}

static bool is_needed(void)
{
    return atomic_load(&rule_thread.engaged_links) || !attachment_is_within_reach() ||
           host_has_threads();
}

/* Returns whether the connections need a sweep. Inside the guard. */
static bool follow_rules(uint64_t now)
{
    struct snapshot *newer = attachment_newer_snapshot(rule_thread.snapshot, now);
    if (newer) {
        snapshot_release(rule_thread.snapshot);
        rule_thread.snapshot = newer;
    }
    bool is_nudged =
        attachment.member && atomic_exchange(&attachment.identity.slot->is_nudged, false);
    if (!atomic_exchange(&rule_thread.stands_in, false) && !is_nudged && !newer &&
        now < rule_thread.edge_ns)
        return false;
    rule_thread.edge_ns =
        rule_thread.snapshot ? ruleset_next_edge_ns(rule_thread.snapshot->set, now) : NEVER;
    return true;
}

/* Inside the guard. */
static bool retires(uint64_t now)
{
    if (atomic_load(&rule_thread.engaged_links) || pump_is_running())
        rule_thread.busy_ns = now;
    if (now < rule_thread.busy_ns + IDLE_NS)
        return false;
    fatal_disarm();
    return !is_needed() && thread_retires(&rule_thread.thread, is_needed);
}

static void run(void)
{
    int32_t tid = kernel_thread_id();
    epitaph_aim(&rule_thread.epitaph, &rule_thread.epitaph_rest);
    libc.syscall(SYS_set_robust_list, &rule_thread.epitaph.head, sizeof rule_thread.epitaph.head);
    rule_thread.busy_ns = now_ns();
    for (rule_thread.edge_ns = 0;;) {
        rule_thread.duties.find_daemon();
        if (threads_main_has_ended())
            rule_thread.duties.outlive();
        const _Atomic uint32_t *word = &atomic_load(&attachment.edition)->generation;
        uint32_t generation = atomic_load(word);
        uint64_t now = now_ns();

        guard_return();
        bool sweeps = follow_rules(now);
        bool ends = thread_pauses(&rule_thread.thread) || (!sweeps && retires(now));
        attachment_show_rule_thread(&rule_thread.epitaph, ends ? 0 : tid);
        guard_leave();
        if (ends)
            return;
        if (sweeps)
            rule_thread.duties.sweep();
        futex_wait(word, generation, least(rule_thread.edge_ns, now + TICK_NS));
    }
}

/* In a process with threads, each growth of the kernel's descriptor table stalls the caller for
 * tens of milliseconds. A host that had no thread before ours must not pay for that. */
static void presize_descriptor_table(int fd)
{
    struct rlimit64 limit;
    if (threads_of_host() != 1 || REAL(prlimit64)(0, RLIMIT_NOFILE, NULL, &limit) != 0)
        return;
    int last = (int)least(limit.rlim_cur, PRESIZED_DESCRIPTORS) - 1;
    int copy = REAL(fcntl64)(fd, F_DUPFD_CLOEXEC, last);
    if (copy >= 0)
        REAL(close)(copy);
    atomic_store(&rule_thread.has_grown_table, true);
}

bool rule_thread_has_grown_table(void)
{
    return atomic_load(&rule_thread.has_grown_table);
}

void rule_thread_review(int fd)
{
    if (atomic_load(&rule_thread.thread.runs) || !is_needed())
        return;
    attachment_await_rule_thread(true);
    presize_descriptor_table(fd);
    bool has_started = thread_start(&rule_thread.thread);
    if (!atomic_load(&rule_thread.thread.runs))
        attachment_await_rule_thread(false);
    if (!has_started && !attachment_is_within_reach())
        attachment_notice("cannot start a thread: idle connections will feel changes at their next "
                          "use" USE_RELAY);
}

void rule_thread_engage(struct link *link, bool engages)
{
    if (engages != (link->rule_thread.engaged_forks == attachment.forks + 1))
        atomic_fetch_add(&rule_thread.engaged_links, engages ? 1 : UINT32_MAX);
    link->rule_thread.engaged_forks = engages ? attachment.forks + 1 : 0;
    if (engages)
        rule_thread_review(link->conn->fd);
}

void rule_thread_stand_in(void)
{
    atomic_store(&rule_thread.stands_in, true);
}

void rule_thread_forked(void)
{
    rule_thread.counted_ns = 0;
    rule_thread.engaged_links = 0;
}
