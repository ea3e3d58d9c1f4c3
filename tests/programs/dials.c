/* dials PORT COUNT: makes that many HTTP requests, each on a new connection, and prints the median
 * time in nanoseconds. It dials as Go does, with the four calls that the relay traps. */
#include "tests/programs/harness.h"

#include <netinet/in.h>
#include <poll.h>

static void await(int fd, short events)
{
    CHECK(poll(&(struct pollfd){fd, events, 0}, 1, -1) == 1);
}

static void request(const struct sockaddr_in *server)
{
    static const char text[] = "GET /hello HTTP/1.0\r\n\r\n";
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    CHECK(connect(fd, server, sizeof *server) == 0 || errno == EINPROGRESS);
    await(fd, POLLOUT);
    int error = 0;
    struct sockaddr name;
    CHECK(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) == 0 && !error);
    CHECK(getpeername(fd, &name, &(socklen_t){sizeof name}) == 0);
    CHECK(getsockname(fd, &name, &(socklen_t){sizeof name}) == 0);
    CHECK(write(fd, text, sizeof text - 1) > 0);
    for (ssize_t size = 1; size;) {
        char answer[1024];
        await(fd, POLLIN);
        CHECK((size = read(fd, answer, sizeof answer)) >= 0);
    }
    close(fd);
}

static int compare(const void *one, const void *other)
{
    return (*(const long *)one > *(const long *)other) -
           (*(const long *)one < *(const long *)other);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    struct sockaddr_in server = {
        AF_INET, htons(strtol(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}, {0}};
    size_t count = strtoul(argv[2], NULL, 10);
    long *times = calloc(count, sizeof *times);
    CHECK(times != NULL);
    for (size_t i = 0; i < count; i++) {
        struct timespec began;
        struct timespec ended;
        clock_gettime(CLOCK_MONOTONIC, &began);
        request(&server);
        clock_gettime(CLOCK_MONOTONIC, &ended);
        times[i] = (ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec;
    }
    qsort(times, count, sizeof *times, compare);
    printf("%ld\n", times[count / 2]);
    free(times);
    return 0;
}
