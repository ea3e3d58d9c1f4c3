/* Threads that share sockets, for a second or two, while the rules change. Every byte is checked.
 */
#include "tests/programs/harness.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#define THREADS 4
#define RUN_S 1.5
#define STREAM_BYTES 200000

static double end_s;

static unsigned char byte_at(size_t offset)
{
    return (unsigned char)(offset % 251);
}

static void *produce(void *context)
{
    int fd = *(int *)context;
    unsigned char piece[9000];
    for (size_t sent = 0, size = 1; sent < STREAM_BYTES; sent += size) {
        size = (size * 31 + 7) % sizeof piece + 1;
        size = size < STREAM_BYTES - sent ? size : STREAM_BYTES - sent;
        for (size_t i = 0; i < size; i++)
            piece[i] = byte_at(sent + i);
        CHECK(write(fd, piece, size) == (ssize_t)size);
    }
    CHECK(!shutdown(fd, SHUT_WR));
    return NULL;
}

/* Reads once. Returns whether the stream goes on. */
static bool consume(int fd, size_t *offset, int flags)
{
    unsigned char piece[7000];
    ssize_t got = recv(fd, piece, sizeof piece, flags);
    CHECK(got >= 0 || (flags && errno == EAGAIN));
    for (ssize_t i = 0; i < got; i++)
        CHECK(piece[i] == byte_at((*offset)++));
    CHECK(got || *offset == STREAM_BYTES);
    return got;
}

static void *consume_blocking(void *context)
{
    for (size_t offset = 0; consume(*(int *)context, &offset, 0);)
        continue;
    return NULL;
}

static void *consume_polling(void *context)
{
    struct pollfd entry = {*(int *)context, POLLIN, 0};
    size_t offset = 0;
    do
        CHECK(poll(&entry, 1, 20000) == 1);
    while (consume(entry.fd, &offset, MSG_DONTWAIT));
    return NULL;
}

static void *consume_oneshot(void *context)
{
    int fd = *(int *)context;
    int set = epoll_create1(0);
    size_t offset = 0;
    int operation = EPOLL_CTL_ADD;
    do {
        struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.fd = fd}};
        CHECK(!epoll_ctl(set, operation, fd, &event));
        CHECK(epoll_wait(set, &event, 1, 20000) == 1 && event.data.fd == fd);
        operation = EPOLL_CTL_MOD;
    } while (consume(fd, &offset, MSG_DONTWAIT));
    close(set);
    return NULL;
}

/* Each end has one thread reading and another writing. */
static void *converse(void *unused)
{
    void *(*const consumers[])(void *) = {consume_blocking, consume_polling, consume_oneshot};
    for (size_t round = 0; round < 3 || now_s() < end_s; round++) {
        struct pair pair = open_pair();
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            CHECK(!pthread_create(&threads[i], NULL, i < 2 ? produce : consumers[round % 3],
                                  i % 2 ? &pair.near : &pair.far));
        for (int i = 0; i < 4; i++)
            CHECK(!pthread_join(threads[i], NULL));
        CHECK(!close(pair.near) && !close(pair.far));
    }
    return unused;
}

/* Descriptor numbers are reused at once, while the bytes of their last owners are still queued. */
static void *churn(void *unused)
{
    for (uint64_t token = (uintptr_t)pthread_self(); now_s() < end_s; token++) {
        struct pair pair = open_pair();
        int copy = dup(pair.near);
        CHECK(write(pair.near, &token, sizeof token) == sizeof token && !close(pair.near));
        CHECK(write(copy, &token, sizeof token) == sizeof token && !close(copy));
        uint64_t got[3];
        CHECK(recv(pair.far, got, sizeof got, MSG_WAITALL) == 2 * sizeof token);
        CHECK(got[0] == token && got[1] == token && !close(pair.far));
    }
    return unused;
}

/* A lock that another thread held at the fork would hang the child. */
static void *fork_often(void *unused)
{
    while (now_s() < end_s) {
        pid_t child = fork();
        if (!child) {
            closefrom(3);
            struct pair pair = open_pair();
            char byte;
            _exit(write(pair.near, "x", 1) != 1 || read(pair.far, &byte, 1) != 1);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    return unused;
}

static void run_together(void *(*first)(void *), void *(*others)(void *))
{
    pthread_t threads[THREADS];
    end_s = now_s() + RUN_S;
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, i ? others : first, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
}

static void streams(void)
{
    run_together(converse, converse);
}

static void closes(void)
{
    run_together(converse, churn);
}

static void forks(void)
{
    run_together(fork_often, converse);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"streams", streams}, {"closes", closes}, {"forks", forks}, {NULL, NULL}};
    (void)count;
    return run_scenario(scenarios, arguments);
}
