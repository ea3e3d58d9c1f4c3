#include "shim/background/pump.h"

#include "shim/background/threads.h"
#include "shim/runtime/pool.h"

#include <sys/syscall.h>
#include <sys/timerfd.h>

#define IDLE_MS 1000
#define BATCH 128

static void run(void);
static void rouse(void);

static struct {
    struct lock lock;
    struct thread thread;
    _Atomic bool running; /* it has its descriptors, though the thread may be parked */
    bool serving;         /* the thread is awake, and will set the alarm itself */
    uint32_t members;
    _Atomic int epoll;
    _Atomic int alarm;
    uint64_t alarm_ns;
    struct timers timers;
    void (*attend)(struct conn *conn, unsigned events);
} pump = {.thread = {.name = "snag-pump", .run = run, .rouse = rouse}, .epoll = -1, .alarm = -1};

static void set_alarm(uint64_t due_ns)
{
    if (pump.serving || due_ns >= pump.alarm_ns)
        return;
    pump.alarm_ns = due_ns;
    struct itimerspec time = {.it_value = unshifted(due_ns)};
    libc.syscall(SYS_timerfd_settime, pump.alarm, TFD_TIMER_ABSTIME, &time, NULL);
}

static void rouse(void)
{
    lock_take(&pump.lock);
    set_alarm(now_ns());
    lock_drop(&pump.lock);
}

void pump_prepare(void (*attend)(struct conn *conn, unsigned events))
{
    pump.attend = attend;
    pump.timers.runtime = &attachment.runtime;
}

void pump_clear(void)
{
    own_close(&pump.epoll);
    own_close(&pump.alarm);
    timers_clear(&pump.timers);
    pump.running = pump.serving = false;
    pump.members = 0;
    guard_hold_signals(false);
}

static struct conn *take_due(uint64_t now)
{
    guard_return();
    lock_take(&pump.lock);
    struct timer_entry first = timers_first(&pump.timers);
    struct conn *conn = NULL;
    if (first.timer && first.due_ns <= now) {
        conn = ((struct link *)((char *)first.timer - offsetof(struct link, pump.timer)))->conn;
        timers_set(&pump.timers, first.timer, NEVER);
    }
    pump.serving = conn != NULL;
    if (pump.alarm_ns <= now)
        pump.alarm_ns = NEVER;
    set_alarm(timers_first(&pump.timers).due_ns);
    lock_drop(&pump.lock);
    guard_leave();
    return conn;
}

static bool ends(bool was_quiet)
{
    guard_return();
    lock_take(&pump.lock);
    bool retires = was_quiet && !pump.members && thread_retires(&pump.thread, NULL);
    if (retires)
        pump_clear();
    lock_drop(&pump.lock);
    if (retires)
        pool_trim();
    bool pauses = !retires && thread_pauses(&pump.thread);
    guard_leave();
    return retires || pauses;
}

static void run(void)
{
    for (;;) {
        struct epoll_event events[BATCH];
        int count = (int)libc.syscall(SYS_epoll_pwait, pump.epoll, events, BATCH, IDLE_MS, NULL, 0);
        if (count < 0 && errno != EINTR) /* the host closed it unseen: timers still work */
            kernel_nap(NS_PER_MS);
        for (int i = 0; i < count; i++)
            if (events[i].data.ptr)
                pump.attend(events[i].data.ptr, events[i].events);

        /* A link that asks for another turn at once gets it after the sockets have had theirs. */
        uint64_t now = now_ns();
        for (struct conn *conn; (conn = take_due(now));)
            pump.attend(conn, 0);
        if (ends(count <= 0))
            return;
    }
}

static bool start(void)
{
    if (pump.running)
        return thread_start(&pump.thread);
    /* Edge-triggered, so that the alarm need never be read. */
    struct epoll_event rings = {EPOLLIN | EPOLLET, {NULL}};
    pump.alarm_ns = NEVER;
    pump.running = own_adopt(REAL(epoll_create1)(EPOLL_CLOEXEC), &pump.epoll) &&
                   own_adopt(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), &pump.alarm) &&
                   REAL(epoll_ctl)(pump.epoll, EPOLL_CTL_ADD, pump.alarm, &rings) == 0 &&
                   thread_start(&pump.thread);
    if (!pump.running)
        pump_clear();
    return pump.running;
}

bool pump_start(void)
{
    lock_take(&pump.lock);
    bool started = start();
    lock_drop(&pump.lock);
    return started;
}

bool pump_is_running(void)
{
    return pump.running;
}

static bool set_watched(struct link *link, bool watch)
{
    struct epoll_event event = {READ_EVENTS | WRITE_EVENTS | EPOLLPRI | EPOLLRDHUP | EPOLLET,
                                {link->conn}};
    if (watch == link->pump.watched)
        return true;
    int operation = watch ? EPOLL_CTL_ADD : EPOLL_CTL_DEL;
    bool done = REAL(epoll_ctl)(pump.epoll, operation, link->conn->fd, &event) == 0 || !watch;
    link->pump.watched = watch && done;
    return done;
}

bool pump_expect(struct link *link, uint64_t due_ns, bool watch)
{
    bool joins = watch || due_ns != NEVER;
    if (!joins && !link->pump.joined)
        return true;
    if (!watch)
        set_watched(link, false);

    lock_take(&pump.lock);
    bool started = !joins || start();
    bool done = pump.running;
    if (done) {
        if (!pump.members)
            guard_hold_signals(true);
        pump.members += joins - link->pump.joined;
        link->pump.joined = joins;
        done = timers_set(&pump.timers, &link->pump.timer, due_ns);
        set_alarm(timers_first(&pump.timers).due_ns);
    }
    lock_drop(&pump.lock);
    return done && set_watched(link, watch) && started;
}

void pump_leave(struct link *link)
{
    pump_expect(link, NEVER, false);
}

void pump_forked(struct link *link)
{
    link->pump = (struct pump_state){0};
}
