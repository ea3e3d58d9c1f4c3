/* Makes each common call on a connection a given number of times, for a tool to count their cost.
 * Prints each call's name, and makes the calls inside `measure`, between two getppid calls that
 * mark them in a trace. The first use of each comes before, with the rest of the set-up. */
#include "tests/programs/harness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

/* Each write is followed by a read that takes its bytes. */
#define CALLS(X)                                                                                   \
    X(write, write(fd, &byte, 1))                                                                  \
    X(read, read(pair.far, &byte, 1))                                                              \
    X(writev, writev(fd, &part, 1))                                                                \
    X(readv, readv(pair.far, &part, 1))                                                            \
    X(send, send(fd, &byte, 1, 0))                                                                 \
    X(recv, recv(pair.far, &byte, 1, 0))                                                           \
    X(sendmsg, sendmsg(fd, &message, 0))                                                           \
    X(recvmsg, recvmsg(pair.far, &message, 0))                                                     \
    X(sendfile, sendfile(fd, file, &offset, 1))                                                    \
    X(poll, poll(&entry, 1, 1000))                                                                 \
    X(select, select(pair.far + 1, &readable, NULL, NULL, NULL))                                   \
    X(epoll_wait, epoll_wait(set, &event, 1, 1000))

#define AS_FUNCTION(name, call)                                                                    \
    static long call_##name(void)                                                                  \
    {                                                                                              \
        return call;                                                                               \
    }
#define AS_FIRST_USE(name, call) CHECK(call_##name() == 1);
#define AS_MEASUREMENT(name, call)                                                                 \
    puts(#name);                                                                                   \
    getppid();                                                                                     \
    measure(call_##name, count);                                                                   \
    getppid();

static struct pair pair;
static int fd, file, set;
static char byte;
static off_t offset;
static fd_set readable;
static struct pollfd entry;
static struct epoll_event event = {EPOLLIN, {0}};
static struct iovec part = {&byte, 1};
static struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

CALLS(AS_FUNCTION)

__attribute__((noinline, visibility("default"))) void measure(long (*call)(void), long count)
{
    while (count--)
        CHECK(call() == 1);
}

int main(int argument_count, char **arguments)
{
    CHECK(argument_count == 2);
    long count = strtol(arguments[1], NULL, 10);
    pair = open_pair();
    fd = pair.near;
    file = open(arguments[0], O_RDONLY);
    set = epoll_create1(0);
    entry = (struct pollfd){pair.far, POLLIN, 0};
    FD_SET(pair.far, &readable);
    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, pair.far, &event) && !epoll_wait(set, &event, 1, 0));
    CALLS(AS_FIRST_USE)
    CALLS(AS_MEASUREMENT)
    return 0;
}
