#include "control/hunt/workers.h"

#include "control/hunt/files.h"
#include "control/launcher/launcher.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/offspring.h"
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

struct workers {
    struct workers_options options;
    enum workers_state state;
    char *library;
    char *folder;
    sigset_t signals;
    uint64_t started;
    uint64_t runs;
    unsigned busy;
    bool worker_was_killed;
    struct worker each[WORKERS_MAX];
};

struct workers *workers_open(const struct workers_options *options)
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
    struct workers *workers = allocate(1, sizeof *workers);
    *workers = (struct workers){.options = *options, .library = library, .folder = folder};

    sigemptyset(&workers->signals);
    sigaddset(&workers->signals, SIGINT);
    sigaddset(&workers->signals, SIGTERM);
    sigaddset(&workers->signals, SIGCHLD);
    /* A blocked signal is queued even if it is ignored, which would undo nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&workers->signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &workers->signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return workers;
}

void workers_close(struct workers *workers)
{
    /* Its programs have been left to us. */
    if (workers->worker_was_killed)
        offspring_kill_all();
    for (unsigned i = 0; i < WORKERS_MAX; i++)
        if (workers->each[i].shared)
            munmap(workers->each[i].shared, OUTCOME_MAX_BYTES);
    files_remove_tree(workers->folder);
    free(workers->folder);
    free(workers->library);
    free(workers);
}

enum workers_state workers_state(const struct workers *workers)
{
    return workers->state;
}

uint64_t workers_runs(const struct workers *workers)
{
    return workers->runs;
}

static void stop(struct workers *workers, enum workers_state state)
{
    if (workers->state == WORKERS_RUNNING)
        workers->state = state;
    for (unsigned i = 0; i < WORKERS_MAX; i++)
        if (workers->each[i].pid)
            kill(workers->each[i].pid, SIGTERM);
}

static _Noreturn void be_worker(struct workers *workers, unsigned number, const struct trial *trial,
                                pid_t parent)
{
    /* Out of the parent's process group, so as to clean up after a signal to all of that. */
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct outcome *outcome = workers->each[number].shared;
    char *folder = text_printf("%s/%llu", workers->folder, (unsigned long long)workers->started);
    if (mkdir(folder, 0700) != 0)
        snprintf(outcome->error, sizeof outcome->error, "cannot make %s: %m", folder);
    else if (getppid() == parent)
        trial_run(trial, &(struct bench){workers->library, folder, number}, outcome);
    files_remove_tree(folder);
    if (getppid() != parent)
        rmdir(workers->folder);
    _exit(EXIT_SUCCESS);
}

static void start(struct workers *workers, unsigned number, const struct trial *trial, size_t index)
{
    struct worker *worker = &workers->each[number];
    if (!worker->shared) {
        void *memory = mmap(NULL, OUTCOME_MAX_BYTES, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        worker->shared = must(memory == MAP_FAILED ? NULL : memory);
    }
    memset(worker->shared, 0, sizeof *worker->shared);
    workers->started++;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        be_worker(workers, number, trial, parent);
    if (pid < 0) {
        message("cannot start a worker: %m");
        stop(workers, WORKERS_BROKEN);
        return;
    }
    worker->pid = pid;
    worker->trial = index;
    workers->busy++;
}

/* Waits for a signal or the next tick, whichever is first. */
static void pause_briefly(struct workers *workers, uint64_t limit_ns)
{
    uint64_t now_ns = clock_now_ns();
    if (workers->state == WORKERS_RUNNING)
        limit_ns = least(limit_ns, greatest(workers->options.deadline_ns, now_ns) - now_ns);
    int received = sigtimedwait(&workers->signals, NULL, &(struct timespec){0, (long)limit_ns});
    if (received > 0 && received != SIGCHLD)
        stop(workers, WORKERS_INTERRUPTED);
    if (clock_now_ns() >= workers->options.deadline_ns)
        stop(workers, WORKERS_OUT_OF_TIME);
    if (workers->options.on_tick)
        workers->options.on_tick(workers->options.context);
}

static struct worker *wait_for_worker(struct workers *workers)
{
    for (;; pause_briefly(workers, TICK_NS))
        for (unsigned i = 0; i < WORKERS_MAX; i++) {
            struct worker *worker = &workers->each[i];
            int status;
            if (worker->pid && waitpid(worker->pid, &status, WNOHANG) == worker->pid) {
                workers->worker_was_killed |= WIFSIGNALED(status);
                worker->pid = 0;
                workers->busy--;
                return worker;
            }
        }
}

static struct outcome *take_outcome(struct workers *workers, const struct worker *worker)
{
    const struct outcome *shared = worker->shared;
    if (!shared->finished) {
        pause_briefly(workers, 0);
        if (workers->state == WORKERS_RUNNING)
            message("%s", shared->error[0] ? shared->error : "a worker was killed");
        stop(workers, WORKERS_BROKEN);
        return NULL;
    }
    workers->runs++;
    return outcome_copy(shared);
}

static bool may_start(struct workers *workers)
{
    pause_briefly(workers, 0);
    return workers->state == WORKERS_RUNNING;
}

size_t workers_run(struct workers *workers, const struct trial *trials, size_t count,
                   struct outcome **outcomes,
                   bool (*is_enough)(size_t index, const struct outcome *outcome, void *context),
                   void *context)
{
    for (size_t i = 0; i < count; i++)
        outcomes[i] = NULL;
    size_t next = 0;
    bool enough = false;
    for (;;) {
        for (unsigned i = 0; i < workers->options.workers && next < count && !enough; i++)
            if (!workers->each[i].pid && may_start(workers)) {
                start(workers, i, &trials[next], next);
                next++;
            }
        if (!workers->busy)
            break;
        const struct worker *worker = wait_for_worker(workers);
        struct outcome *outcome = outcomes[worker->trial] = take_outcome(workers, worker);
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

struct outcome *workers_run_one(struct workers *workers, const struct trial *trial, unsigned worker)
{
    if (may_start(workers))
        start(workers, worker, trial, 0);
    return workers->busy ? take_outcome(workers, wait_for_worker(workers)) : NULL;
}
