#include "control/relay/loop.h"

#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* A trapped call waits for the turn to end, so a turn is short. */
#define EVENTS_PER_TURN 64
#define ALARMS_PER_TURN 64
#define SPARE_DESCRIPTORS 24

static const struct runtime heap = {.take = malloc, .give = memory_give};

static struct {
    int epoll_fd;
    struct watch clock;
    uint64_t armed_ns;
    uint64_t shift_ns;
    struct timers timers;
    struct epoll_event events[EVENTS_PER_TURN];
    int event_count;
    rlim_t watched;
    rlim_t descriptor_limit;
    bool is_stopped;
} loop = {.armed_ns = NEVER, .timers = {.runtime = &heap}};

static void on_clock(struct watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    loop.armed_ns = NEVER;
}

bool loop_open(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    loop.descriptor_limit = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
        loop.descriptor_limit = limit.rlim_max;

    loop.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    loop.clock = (struct watch){timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), on_clock};
    if (loop.epoll_fd < 0 || loop.clock.fd < 0)
        return false;
    loop_watch(&loop.clock, EPOLLIN | EPOLLET);
    return true;
}

void loop_watch(struct watch *watch, uint32_t events)
{
    struct epoll_event event = {events, {.ptr = watch}};
    if (epoll_ctl(loop.epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) != 0) {
        message("the relay cannot watch a descriptor: %m");
        exit(EXIT_FAILURE);
    }
    loop.watched++;
}

void loop_forget(struct watch *watch)
{
    epoll_ctl(loop.epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}

void loop_close(struct watch *watch)
{
    if (watch->fd < 0)
        return;
    for (int i = 0; i < loop.event_count; i++)
        if (loop.events[i].data.ptr == watch)
            loop.events[i].data.ptr = NULL;
    close(watch->fd);
    watch->fd = -1;
    loop.watched--;
}

bool loop_has_room(void)
{
    return loop.watched + SPARE_DESCRIPTORS < loop.descriptor_limit;
}

void loop_set(struct alarm *alarm, uint64_t due_ns)
{
    must(timers_set(&loop.timers, &alarm->timer, due_ns) ? alarm : NULL);
}

uint64_t loop_now_ns(void)
{
    return clock_now_ns() + loop.shift_ns;
}

void loop_shift_clock(uint64_t shift_ns)
{
    loop.shift_ns += shift_ns;
}

/* Returns whether more are due already. */
static bool ring_alarms(void)
{
    uint64_t now_ns = loop_now_ns();
    struct timer_entry first = timers_first(&loop.timers);
    for (int i = 0; i < ALARMS_PER_TURN && first.due_ns <= now_ns; i++) {
        struct alarm *alarm = CONTAINER_OF(first.timer, struct alarm, timer);
        loop_set(alarm, NEVER);
        alarm->ring(alarm);
        first = timers_first(&loop.timers);
    }
    now_ns = loop_now_ns();
    if (first.due_ns > now_ns && first.due_ns < loop.armed_ns) {
        struct itimerspec time = {.it_value = clock_timespec(first.due_ns - now_ns)};
        timerfd_settime(loop.clock.fd, 0, &time, NULL);
        loop.armed_ns = first.due_ns;
    }
    return first.due_ns <= now_ns;
}

void loop_run(void)
{
    for (bool is_behind = ring_alarms(); !loop.is_stopped; is_behind = ring_alarms()) {
        loop.event_count =
            epoll_wait(loop.epoll_fd, loop.events, EVENTS_PER_TURN, is_behind ? 0 : -1);
        for (int i = 0; i < loop.event_count; i++) {
            struct watch *watch = loop.events[i].data.ptr;
            if (watch)
                watch->on_ready(watch, loop.events[i].events);
        }
        loop.event_count = 0;
    }
}

void loop_stop(void)
{
    loop.is_stopped = true;
}
