#include "control/hunt/pool.h"

#include "control/hunt/children.h"
#include "control/hunt/files.h"
#include "control/launcher/launcher.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_NS (200 * NS_PER_MS)

struct worker {
    pid_t pid; /* 0 when idle */
    size_t trial;
    struct outcome *shared;
};

struct pool {
    struct pool_options options;
    enum pool_state state;
    char *library;
    char *folder;
    sigset_t signals;
    uint64_t started;
    uint64_t runs;
    unsigned busy;
    bool worker_was_killed;
    struct worker workers[WORKERS_MAX];
};

struct pool *pool_open(const struct pool_options *options)
{
    char *library = launcher_find_library();
    if (!library)
        return NULL;
    char *folder = text_printf("%s/snag-XXXXXX", files_temporary_root());
    if (!mkdtemp(folder)) {
        message("cannot make a folder in %s: %m", files_temporary_root());
        free(folder);
        free(library);
        return NULL;
    }
    struct pool *pool = allocate(1, sizeof *pool);
    *pool = (struct pool){.options = *options, .library = library, .folder = folder};

    sigemptyset(&pool->signals);
    sigaddset(&pool->signals, SIGINT);
    sigaddset(&pool->signals, SIGTERM);
    sigaddset(&pool->signals, SIGCHLD);
    /* A blocked signal is queued even if it is ignored, which would undo nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&pool->signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &pool->signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    children_adopt_orphans();
    return pool;
}

void pool_close(struct pool *pool)
{
    /* Its programs have been left to us. */
    if (pool->worker_was_killed)
        children_kill_all();
    for (unsigned i = 0; i < WORKERS_MAX; i++)
        if (pool->workers[i].shared)
            munmap(pool->workers[i].shared, OUTCOME_MAX_BYTES);
    files_remove_tree(pool->folder);
    free(pool->folder);
    free(pool->library);
    free(pool);
}

enum pool_state pool_state(const struct pool *pool)
{
    return pool->state;
}

uint64_t pool_runs(const struct pool *pool)
{
    return pool->runs;
}

static void stop(struct pool *pool, enum pool_state state)
{
    if (pool->state == POOL_RUNNING)
        pool->state = state;
    for (unsigned i = 0; i < WORKERS_MAX; i++)
        if (pool->workers[i].pid)
            kill(pool->workers[i].pid, SIGTERM);
}

static _Noreturn void be_worker(struct pool *pool, unsigned number, const struct trial *trial,
                                pid_t parent)
{
    /* Out of the parent's process group, so as to clean up after a signal to all of that. */
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct outcome *outcome = pool->workers[number].shared;
    char *folder = text_printf("%s/%llu", pool->folder, (unsigned long long)pool->started);
    if (mkdir(folder, 0700) != 0)
        snprintf(outcome->error, sizeof outcome->error, "cannot make %s: %m", folder);
    else if (getppid() == parent)
        trial_run(trial, &(struct bench){pool->library, folder, number}, outcome);
    files_remove_tree(folder);
    if (getppid() != parent)
        rmdir(pool->folder);
    _exit(EXIT_SUCCESS);
}

static void start(struct pool *pool, unsigned number, const struct trial *trial, size_t index)
{
    struct worker *worker = &pool->workers[number];
    if (!worker->shared) {
        void *memory = mmap(NULL, OUTCOME_MAX_BYTES, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        worker->shared = must(memory == MAP_FAILED ? NULL : memory);
    }
    memset(worker->shared, 0, sizeof *worker->shared);
    pool->started++;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        be_worker(pool, number, trial, parent);
    if (pid < 0) {
        message("cannot start a worker: %m");
        stop(pool, POOL_BROKEN);
        return;
    }
    worker->pid = pid;
    worker->trial = index;
    pool->busy++;
}

/* Waits for a signal or the next tick, whichever is first. */
static void pause_briefly(struct pool *pool, uint64_t limit_ns)
{
    uint64_t now_ns = clock_now_ns();
    if (pool->state == POOL_RUNNING)
        limit_ns = least(limit_ns, greatest(pool->options.deadline_ns, now_ns) - now_ns);
    int received = sigtimedwait(&pool->signals, NULL, &(struct timespec){0, (long)limit_ns});
    if (received > 0 && received != SIGCHLD)
        stop(pool, POOL_INTERRUPTED);
    if (clock_now_ns() >= pool->options.deadline_ns)
        stop(pool, POOL_OUT_OF_TIME);
    if (pool->options.on_tick)
        pool->options.on_tick(pool->options.context);
}

static struct worker *wait_for_worker(struct pool *pool)
{
    for (;; pause_briefly(pool, TICK_NS))
        for (unsigned i = 0; i < WORKERS_MAX; i++) {
            struct worker *worker = &pool->workers[i];
            int status;
            if (worker->pid && waitpid(worker->pid, &status, WNOHANG) == worker->pid) {
                pool->worker_was_killed |= WIFSIGNALED(status);
                worker->pid = 0;
                pool->busy--;
                return worker;
            }
        }
}

static struct outcome *take_outcome(struct pool *pool, const struct worker *worker)
{
    const struct outcome *shared = worker->shared;
    if (!shared->finished) {
        pause_briefly(pool, 0);
        if (pool->state == POOL_RUNNING)
            message("%s", shared->error[0] ? shared->error : "a worker was killed");
        stop(pool, POOL_BROKEN);
        return NULL;
    }
    pool->runs++;
    size_t size = sizeof *shared + shared->sighting_count * sizeof *shared->sightings;
    return memcpy(allocate(1, size), shared, size);
}

static bool may_start(struct pool *pool)
{
    pause_briefly(pool, 0);
    return pool->state == POOL_RUNNING;
}

size_t pool_run(struct pool *pool, const struct trial *trials, size_t count,
                struct outcome **outcomes,
                bool (*is_enough)(size_t index, const struct outcome *outcome, void *context),
                void *context)
{
    for (size_t i = 0; i < count; i++)
        outcomes[i] = NULL;
    size_t next = 0;
    bool enough = false;
    for (;;) {
        for (unsigned i = 0; i < pool->options.workers && next < count && !enough; i++)
            if (!pool->workers[i].pid && may_start(pool)) {
                start(pool, i, &trials[next], next);
                next++;
            }
        if (!pool->busy)
            break;
        const struct worker *worker = wait_for_worker(pool);
        struct outcome *outcome = outcomes[worker->trial] = take_outcome(pool, worker);
        enough |= outcome && is_enough && is_enough(worker->trial, outcome, context);
    }

    /* A stop leaves gaps, and results count only in order. */
    size_t done = 0;
    while (done < count && outcomes[done])
        done++;
    for (size_t i = done; i < count; i++) {
        free(outcomes[i]);
        outcomes[i] = NULL;
    }
    return done;
}

struct outcome *pool_run_one(struct pool *pool, const struct trial *trial, unsigned worker)
{
    if (may_start(pool))
        start(pool, worker, trial, 0);
    return pool->busy ? take_outcome(pool, wait_for_worker(pool)) : NULL;
}
