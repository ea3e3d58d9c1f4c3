#include "control/cli/log.h"

#include "control/util/clock.h"
#include "control/util/memory.h"
#include "core/rules/rule.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_BYTES (256 * 1024)
#define FLUSH_PATIENCE_NS 200000000ULL
#define STOP_PATIENCE_NS 2000000000ULL

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* Under `lock`, which is never held across a write. */
static struct {
    char text[BUFFER_BYTES];
    size_t size;
    unsigned long dropped_lines;
    bool writing;
    bool stopping;
} backlog;

static pthread_t writer;
static FILE *real_stderr; /* NULL unless the thread runs */

static ssize_t enqueue(void *cookie, const char *text, size_t size)
{
    (void)cookie;
    pthread_mutex_lock(&lock);
    if (size <= sizeof backlog.text - backlog.size) {
        memcpy(backlog.text + backlog.size, text, size);
        backlog.size += size;
    } else {
        backlog.dropped_lines++;
    }
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return (ssize_t)size;
}

/* A write for each line keeps the host's own output from landing in the middle of one. */
static void write_lines(const char *text, size_t size)
{
    while (size) {
        const char *newline = memchr(text, '\n', size);
        ssize_t written = write(STDERR_FILENO, text, newline ? (size_t)(newline - text) + 1 : size);
        if (written < 0 && errno == EAGAIN) { /* the host shares O_NONBLOCK with us */
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
            continue;
        }
        if (written < 0)
            return;
        text += written;
        size -= (size_t)written;
    }
}

static void *write_backlog(void *unused)
{
    static char text[BUFFER_BYTES + 128];
    pthread_mutex_lock(&lock);
    while (backlog.size || !backlog.stopping) {
        if (!backlog.size) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        size_t size = backlog.size;
        memcpy(text, backlog.text, size);
        if (backlog.dropped_lines)
            size += (size_t)snprintf(text + size, sizeof text - size,
                                     "snag: %lu lines were lost while stderr was blocked\n",
                                     backlog.dropped_lines);
        backlog.size = 0;
        backlog.dropped_lines = 0;
        backlog.writing = true;
        pthread_mutex_unlock(&lock);
        write_lines(text, size);
        pthread_mutex_lock(&lock);
        backlog.writing = false;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void log_start(void)
{
    /* With SIGTTOU blocked, the thread may also write while the host has taken the terminal. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&writer, NULL, write_backlog, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        return;
    real_stderr = stderr;
    stderr = must(fopencookie(NULL, "w", (cookie_io_functions_t){.write = enqueue}));
    (void)setvbuf(stderr, NULL, _IOLBF, 0);
}

static bool wait_until_written(uint64_t patience_ns)
{
    uint64_t deadline_ns = clock_now_ns() + patience_ns;
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    int error = 0;
    pthread_mutex_lock(&lock);
    while (!error && (backlog.size || backlog.writing))
        error = pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&lock);
    return !error;
}

void log_flush(void)
{
    wait_until_written(FLUSH_PATIENCE_NS);
}

void log_stop(void)
{
    if (!real_stderr)
        return;
    (void)fclose(stderr);
    stderr = real_stderr;
    real_stderr = NULL;

    pthread_mutex_lock(&lock);
    backlog.stopping = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    if (wait_until_written(STOP_PATIENCE_NS))
        pthread_join(writer, NULL);
    else
        pthread_detach(writer);
}
