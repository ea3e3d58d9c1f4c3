#include "control/daemon/thread.h"

#include "control/util/clock.h"
#include "control/util/memory.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = failure;
    return !failure;
}

struct heartbeat {
    pthread_t thread;
    _Atomic uint32_t stops; /* a futex */
    struct published_rules *published_rules;
    struct epitaph epitaph;
    _Atomic uint64_t lapse_ns;
};

static void beat(struct heartbeat *heartbeat)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t stale_ns =
        atomic_exchange(&heartbeat->published_rules->heartbeat_ns, now_ns) + HEARTBEAT_STALE_NS;
    if (now_ns > stale_ns)
        atomic_fetch_add(&heartbeat->lapse_ns, now_ns - stale_ns);
}

static void *keep_beating(void *argument)
{
    struct heartbeat *heartbeat = argument;
    epitaph_aim(&heartbeat->epitaph, &heartbeat->published_rules->edition.owner);
    syscall(SYS_set_robust_list, &heartbeat->epitaph.head, sizeof heartbeat->epitaph.head);
    atomic_store(&heartbeat->published_rules->edition.owner, (uint32_t)gettid());
    struct timespec interval = clock_timespec(HEARTBEAT_INTERVAL_NS);
    while (!atomic_load(&heartbeat->stops)) {
        beat(heartbeat);
        syscall(SYS_futex, &heartbeat->stops, FUTEX_WAIT_PRIVATE, 0, &interval, NULL, 0);
    }
    return NULL;
}

uint64_t heartbeat_take_lapse_ns(struct heartbeat *heartbeat)
{
    beat(heartbeat);
    return atomic_exchange(&heartbeat->lapse_ns, 0);
}

struct heartbeat *heartbeat_start(struct published_rules *published_rules)
{
    struct heartbeat *heartbeat = allocate(1, sizeof *heartbeat);
    heartbeat->published_rules = published_rules;
    atomic_store(&published_rules->heartbeat_ns, clock_now_ns());
    if (!start_thread(&heartbeat->thread, keep_beating, heartbeat)) {
        free(heartbeat);
        return NULL;
    }
    /* A host that attached before this would never learn of the daemon's death. */
    while (!atomic_load(&published_rules->edition.owner))
        sched_yield();
    return heartbeat;
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    if (!heartbeat)
        return;
    atomic_store(&heartbeat->stops, true);
    syscall(SYS_futex, &heartbeat->stops, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    pthread_join(heartbeat->thread, NULL);
    free(heartbeat);
}

struct job {
    job_work *work; /* NULL when the place is free */
    job_finish *finish;
    void *context;
    pthread_t thread;
    int bell_fd;
    atomic_bool done;
};

struct jobs {
    int bell_fd;
    struct event *bell;
    struct job places[JOBS_MAX];
};

static void *run_job(void *argument)
{
    struct job *job = argument;
    job->work(job->context);
    atomic_store(&job->done, true);
    eventfd_write(job->bell_fd, 1);
    return NULL;
}

static void finish_job(struct job *job, bool abandoned)
{
    pthread_join(job->thread, NULL);
    job->work = NULL;
    job->finish(job->context, abandoned);
}

static void on_bell(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct jobs *jobs = context;
    eventfd_read(fd, &(eventfd_t){0});
    for (struct job *job = jobs->places; job < jobs->places + JOBS_MAX; job++)
        if (job->work && atomic_load(&job->done))
            finish_job(job, false);
}

struct jobs *jobs_open(struct event_base *base)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return NULL;
    struct jobs *jobs = allocate(1, sizeof *jobs);
    jobs->bell_fd = fd;
    jobs->bell = must(event_new(base, fd, EV_READ | EV_PERSIST, on_bell, jobs));
    event_add(jobs->bell, NULL);
    return jobs;
}

void jobs_close(struct jobs *jobs)
{
    if (!jobs)
        return;
    for (struct job *job = jobs->places; job < jobs->places + JOBS_MAX; job++)
        if (job->work)
            finish_job(job, true);
    event_free(jobs->bell);
    close(jobs->bell_fd);
    free(jobs);
}

bool jobs_start(struct jobs *jobs, job_work *work, job_finish *finish, void *context)
{
    for (struct job *job = jobs->places; job < jobs->places + JOBS_MAX; job++) {
        if (job->work)
            continue;
        *job = (struct job){work, finish, context, .bell_fd = jobs->bell_fd};
        if (!start_thread(&job->thread, run_job, job))
            job->work = NULL;
        return job->work != NULL;
    }
    return false;
}
