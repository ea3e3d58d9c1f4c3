#include "control/daemon/thread.h"

#include "control/util/clock.h"
#include "control/util/memory.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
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
    sem_t stop;
    struct bulletin *bulletin;
};

static void *beat(void *argument)
{
    struct heartbeat *heartbeat = argument;
    struct timespec next;
    do {
        uint64_t now_ns = clock_now_ns();
        atomic_store(&heartbeat->bulletin->heartbeat_ns, now_ns);
        uint64_t next_ns = now_ns + HEARTBEAT_INTERVAL_NS;
        next = (struct timespec){(time_t)(next_ns / NS_PER_S), (long)(next_ns % NS_PER_S)};
    } while (sem_clockwait(&heartbeat->stop, CLOCK_MONOTONIC, &next) != 0);
    return NULL;
}

struct heartbeat *heartbeat_start(struct bulletin *bulletin)
{
    struct heartbeat *heartbeat = allocate(1, sizeof *heartbeat);
    heartbeat->bulletin = bulletin;
    sem_init(&heartbeat->stop, 0, 0);
    if (start_thread(&heartbeat->thread, beat, heartbeat))
        return heartbeat;
    free(heartbeat);
    return NULL;
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    if (!heartbeat)
        return;
    sem_post(&heartbeat->stop);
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
