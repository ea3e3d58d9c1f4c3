/* Signals, cancellation and the end of main, while the shim holds a call or bytes. */
#include "tests/programs/harness.h"

#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>

static struct pair pair;
static volatile sig_atomic_t alarms;
static sigjmp_buf escape;

static void every(long interval_us, void (*handler)(int), int flags)
{
    CHECK(!sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){{0, interval_us}, {0, interval_us}}, NULL));
}

static void count(int number)
{
    (void)number;
    alarms++;
}

/* Under a delay of the up stream. */
static void restart(void)
{
    char byte;
    CHECK(write(pair.far, "x", 1) == 1);
    every(5000, count, 0);
    CHECK(read(pair.near, &byte, 1) == -1 && errno == EINTR);
    every(5000, count, SA_RESTART);
    CHECK(poll(&(struct pollfd){pair.near, POLLIN, 0}, 1, -1) == -1 && errno == EINTR);
    alarms = 0;
    CHECK(read(pair.near, &byte, 1) == 1 && byte == 'x' && alarms);
}

static void jump(int number)
{
    (void)number;
    siglongjmp(escape, 1); /* NOLINT(bugprone-signal-handler,cert-sig30-c): as old programs do */
}

/* Under a delay of the up stream. */
static void jump_out(void)
{
    char byte;
    CHECK(write(pair.far, "x", 1) == 1);
    if (!sigsetjmp(escape, 1)) {
        every(20000, jump, 0);
        CHECK(read(pair.near, &byte, 1) < 0 && !"the handler jumps");
    }
    every(0, SIG_IGN, 0);
    CHECK(read(pair.near, &byte, 1) == 1 && byte == 'x');
}

static void write_count(int number)
{
    (void)number;
    int saved_errno = errno;
    alarms += write(pair.near, "!", 1) == 1;
    errno = saved_errno;
}

static void handler_writes(void)
{
    enum { WRITES = 20000 };
    every(200, write_count, SA_RESTART);
    for (int i = 0; i < WRITES; i++)
        CHECK(write(pair.near, &(char){(char)('a' + i % 26)}, 1) == 1);
    every(0, SIG_IGN, 0);
    close(pair.near);

    int letters = 0;
    for (char byte; read(pair.far, &byte, 1) == 1;)
        if (byte == '!')
            alarms--;
        else
            CHECK(byte == 'a' + letters++ % 26);
    CHECK(letters == WRITES && !alarms);
}

static void *block_in_read(void *unused)
{
    CHECK(read(pair.near, &(char){0}, 1) < 0 && !"it is cancelled");
    return unused;
}

static void *block_in_poll(void *unused)
{
    poll(&(struct pollfd){pair.near, POLLIN, 0}, 1, -1);
    return unused;
}

static void *block_in_epoll(void *unused)
{
    int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {0}};
    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, pair.near, &event));
    epoll_wait(set, &event, 1, -1);
    return unused;
}

static void *block_in_write(void *unused)
{
    static const char block[1 << 16];
    while (write(pair.near, block, sizeof block) > 0)
        continue;
    return unused;
}

static void cancel(void)
{
    void *(*const blockers[])(void *) = {block_in_read, block_in_poll, block_in_epoll,
                                         block_in_write};
    for (size_t i = 0; i < sizeof blockers / sizeof *blockers; i++) {
        pthread_t thread;
        void *result = NULL;
        CHECK(!pthread_create(&thread, NULL, blockers[i], NULL));
        usleep(100000);
        CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
        CHECK(result == PTHREAD_CANCELED);
    }
    char byte;
    CHECK(write(pair.far, "x", 1) == 1 && read(pair.near, &byte, 1) == 1 && byte == 'x');
    close(pair.far);
}

static void *outlive_main(void *unused)
{
    char byte;
    CHECK(read(pair.far, &byte, 1) == 1 && byte == 'x');
    CHECK(write(STDOUT_FILENO, "outlived\n", 9) == 9);
    return unused;
}

static void end_main(void)
{
    pthread_t thread;
    CHECK(write(pair.near, "x", 1) == 1 && !pthread_create(&thread, NULL, outlive_main, NULL));
    pthread_exit(NULL);
}

/* A thread of the shim's that took the signal would kill the process. */
static void wait_for_signal(void)
{
    sigset_t set;
    int number;
    CHECK(write(pair.near, "x", 1) == 1);
    CHECK(!sigemptyset(&set) && !sigaddset(&set, SIGUSR1));
    CHECK(!pthread_sigmask(SIG_BLOCK, &set, NULL) && !kill(getpid(), SIGUSR1));
    usleep(50000);
    CHECK(!sigwait(&set, &number) && number == SIGUSR1);
}

int main(int count_of_arguments, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"restart", restart}, {"jump_out", jump_out}, {"handler_writes", handler_writes},
        {"cancel", cancel},   {"end_main", end_main}, {"wait_for_signal", wait_for_signal},
        {NULL, NULL}};
    (void)count_of_arguments;
    pair = open_pair();
    return run_scenario(scenarios, arguments);
}
