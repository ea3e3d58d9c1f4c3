/* timed_waits MILLISECONDS: waits until that far ahead on the wall clock, in every way at once.
 * Prints "waiting", and then each way's name, whether it timed out, and how long it took. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

static struct timespec until;
static pthread_mutex_t taken = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;

static bool by_sleep(void)
{
    return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL) == 0;
}

static bool by_condition(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    /* NOLINTNEXTLINE(*-spuriously-wake-up-functions,cert-con*): none is to come */
    return pthread_cond_timedwait(&condition, &mutex, &until) == ETIMEDOUT;
}

static bool by_c11_condition(void)
{
    static mtx_t mutex;
    static cnd_t condition;
    return !mtx_init(&mutex, mtx_plain) && !cnd_init(&condition) && !mtx_lock(&mutex) &&
           cnd_timedwait(&condition, &mutex, &until) == thrd_timedout; /* NOLINT */
}

static bool by_mutex(void)
{
    return pthread_mutex_timedlock(&taken, &until) == ETIMEDOUT;
}

static bool by_rwlock(void)
{
    return pthread_rwlock_clockrdlock(&written, CLOCK_REALTIME, &until) == ETIMEDOUT;
}

static bool by_semaphore(void)
{
    sem_t semaphore;
    return !sem_init(&semaphore, 0, 0) && sem_timedwait(&semaphore, &until) && errno == ETIMEDOUT;
}

static void *sleep_on(void *unused)
{
    pause();
    return unused;
}

static bool by_join(void)
{
    pthread_t thread;
    return !pthread_create(&thread, NULL, sleep_on, NULL) &&
           pthread_timedjoin_np(thread, NULL, &until) == ETIMEDOUT;
}

static bool by_queue(void)
{
    char text[32];
    (void)snprintf(text, sizeof text, "/snag-test-%d", getpid());
    mqd_t queue = mq_open(text, O_CREAT | O_RDONLY, 0600, &(struct mq_attr){.mq_maxmsg = 1, 1});
    mq_unlink(text);
    return mq_timedreceive(queue, text, sizeof text, NULL, &until) < 0 && errno == ETIMEDOUT;
}

static bool by_futex(void)
{
    return syscall(SYS_futex, &(int){0}, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0,
                   &until, NULL, FUTEX_BITSET_MATCH_ANY) &&
           errno == ETIMEDOUT;
}

static bool by_timerfd(void)
{
    int fd = timerfd_create(CLOCK_REALTIME, 0);
    return !timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = until}, NULL) &&
           read(fd, &(uint64_t){0}, sizeof(uint64_t)) > 0;
}

static sigset_t alarm_only;

static bool by_timer(void)
{
    timer_t timer;
    return !timer_create(CLOCK_REALTIME, NULL, &timer) &&
           !timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = until}, NULL) &&
           sigwaitinfo(&alarm_only, NULL) == SIGALRM;
}

static struct way {
    const char *name;
    bool (*wait)(void);
} ways[] = {
    {"sleep", by_sleep},     {"condition", by_condition}, {"c11", by_c11_condition},
    {"mutex", by_mutex},     {"rwlock", by_rwlock},       {"semaphore", by_semaphore},
    {"join", by_join},       {"queue", by_queue},         {"futex", by_futex},
    {"timerfd", by_timerfd}, {"timer", by_timer},
};

static __typeof__(clock_gettime) *unhooked_gettime;

static double real_s(clockid_t id)
{
    struct timespec now;
    unhooked_gettime(id, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double began_s, began_wall_s;

static void *try(void *context)
{
    const struct way *way = context;
    bool timed_out = way->wait();
    /* The machine may step its wall clock meanwhile, so the longer of the two counts. */
    double took_s = real_s(CLOCK_MONOTONIC) - began_s;
    double wall_s = real_s(CLOCK_REALTIME) - began_wall_s;
    dprintf(STDOUT_FILENO, "%s %d %f\n", way->name, timed_out, took_s > wall_s ? took_s : wall_s);
    return NULL;
}

int main(int argc, char **argv)
{
    long ahead_ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm_only, NULL);
    pthread_mutex_lock(&taken);
    pthread_rwlock_wrlock(&written);
    unhooked_gettime =
        (__typeof__(clock_gettime) *)dlsym(dlopen(LIBC_SO, RTLD_LAZY), "clock_gettime");
    began_s = real_s(CLOCK_MONOTONIC);
    began_wall_s = real_s(CLOCK_REALTIME);
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += ahead_ms % 1000 * 1000000;
    until = (struct timespec){until.tv_sec + ahead_ms / 1000 + until.tv_nsec / 1000000000,
                              until.tv_nsec % 1000000000};
    dprintf(STDOUT_FILENO, "waiting\n");
    pthread_t threads[sizeof ways / sizeof *ways];
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        pthread_create(&threads[i], NULL, try, &ways[i]);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
