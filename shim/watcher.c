#include "shim/watcher.h"

#include "shim/link.h"

#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#define TICK_NS (250 * NS_PER_MS)
#define PRESIZED_DESCRIPTORS 16384

static struct {
    _Atomic bool started;
    _Atomic bool stands_in;
    _Atomic bool main_has_ended;
    bool has_key;
    pthread_key_t main_key;
} watcher;

_Atomic uint32_t watcher_swept;

static void note_end_of_main(void *unused)
{
    (void)unused;
    atomic_store(&watcher.main_has_ended, true);
}

void watcher_prepare(void)
{
    watcher.started = watcher.main_has_ended = false;
    if (!watcher.has_key)
        watcher.has_key = pthread_key_create(&watcher.main_key, note_end_of_main) == 0;
    if (watcher.has_key)
        pthread_setspecific(watcher.main_key, &watcher);
}

/* After pthread_exit in main, the process ends with its last thread, which ours must not be. */
static bool only_shim_threads_remain(void)
{
    char status[4096];
    int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : REAL(read)(fd, status, sizeof status - 1);
    if (fd >= 0)
        REAL(close)(fd);
    status[size > 0 ? size : 0] = '\0';
    const char *line = strstr(status, "\nThreads:");
    /* The main thread still counts, as a zombie. */
    return line && strtoul(line + strlen("\nThreads:"), NULL, 10) <= guard_thread_count() + 1;
}

static uint64_t next_window_edge_ns(const struct rules *rules, uint64_t now)
{
    uint64_t edge_ns = NEVER;
    for (uint32_t i = 0; rules && i < rules->set->rule_count; i++)
        edge_ns = least(edge_ns, rule_window(&rules->set->rules[i], now).next_edge_ns);
    return edge_ns;
}

static void refresh(struct conn *conn, void *unused)
{
    (void)unused;
    conn_refresh(conn);
    if (conn->link)
        conn->link->kernel_ready_stale = true;
}

void watcher_sweep(void)
{
    uint32_t generation = session_generation();
    if (session_is_mine() && conn_each(refresh, NULL))
        atomic_store(&watcher_swept, generation);
}

static void *run(void *unused)
{
    guard_thread_begins("snag-watcher");
    struct rules *known = NULL;
    uint64_t edge_ns = NEVER;
    while (!atomic_load(&watcher.main_has_ended) || !only_shim_threads_remain()) {
        session_retry();
        const _Atomic uint32_t *word = atomic_load(&session.generation);
        uint32_t generation = atomic_load(word);
        uint64_t now = now_ns();

        guard_return();
        struct rules *newer = session_newer_rules(known, now);
        if (newer) {
            rules_release(known);
            known = newer;
        }
        guard_leave();
        if (atomic_exchange(&watcher.stands_in, false) || newer || now >= edge_ns) {
            edge_ns = next_window_edge_ns(known, now);
            watcher_sweep();
        }
        futex_wait(word, generation, least(edge_ns, now + TICK_NS));
    }
    exit(0);
    return unused;
}

/* In a process with threads, each growth of the kernel's descriptor table stalls the caller for
 * tens of milliseconds. A host that had no thread before ours must not pay for that. */
static void presize_descriptor_table(int fd)
{
    struct rlimit limit;
    if (!__libc_single_threaded || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    int last = (int)least(limit.rlim_cur, PRESIZED_DESCRIPTORS) - 1;
    int copy = REAL(fcntl64)(fd, F_DUPFD_CLOEXEC, last);
    if (copy >= 0)
        REAL(close)(copy);
}

void watcher_start(int fd)
{
    if (LIKELY(atomic_load(&watcher.started)) || atomic_exchange(&watcher.started, true))
        return;
    presize_descriptor_table(fd);
    if (!guard_start_thread(run))
        session_notice(
            "cannot start a thread: idle connections will feel changes at their next use");
}

void watcher_stand_in(void)
{
    atomic_store(&watcher.stands_in, true);
}
