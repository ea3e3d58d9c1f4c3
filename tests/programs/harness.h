/* What the small hosts share. Each has both ends of its connections, and checks itself. */
#ifndef SNAG_TESTS_PROGRAMS_HARNESS_H
#define SNAG_TESTS_PROGRAMS_HARNESS_H

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static inline void check(int holds, const char *text, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s (errno %d)\n", line, text, errno);
    abort();
}

struct pair {
    int near; /* the accepted end */
    int far;
};

static inline struct pair open_pair(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, any, size) && !listen(listener, 1) && !getsockname(listener, any, &size));
    struct pair pair = {.far = socket(AF_INET, SOCK_STREAM, 0)};
    CHECK(!connect(pair.far, any, size));
    CHECK((pair.near = accept(listener, NULL, NULL)) >= 0);
    close(listener);
    return pair;
}

static inline double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Runs the scenario that the first argument names, from a list that ends with a zeroed one. */
static inline int run_scenario(const struct scenario *scenario, char **arguments)
{
    for (; scenario->name; scenario++)
        if (arguments[1] && strcmp(arguments[1], scenario->name) == 0) {
            scenario->run();
            return 0;
        }
    return 2;
}

#endif
