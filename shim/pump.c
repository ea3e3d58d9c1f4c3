#include "shim/pump.h"

#include "shim/pool.h"
#include "shim/timers.h"

#include <sys/timerfd.h>

#define IDLE_MS 1000
#define BATCH 128

static struct {
    struct lock lock;
    bool running;
    bool kept;    /* it could not be started again, so it stays when idle */
    bool serving; /* the thread is awake, and will set the alarm itself */
    uint32_t members;
    _Atomic int epoll;
    _Atomic int alarm;
    uint64_t alarm_ns;
    struct timers timers;
} pump = {.epoll = -1, .alarm = -1};

static void set_alarm(void)
{
    uint64_t due_ns = timers_first(&pump.timers).due_ns;
    if (pump.serving || due_ns >= pump.alarm_ns)
        return;
    pump.alarm_ns = due_ns;
    struct itimerspec time = {.it_value = ns_timespec(greatest(pump.alarm_ns, 1))};
    timerfd_settime(pump.alarm, TFD_TIMER_ABSTIME, &time, NULL);
}

static void stop(void)
{
    own_close(&pump.epoll);
    own_close(&pump.alarm);
    timers_clear(&pump.timers);
    pump.running = pump.kept = pump.serving = false;
    pump.members = 0;
    guard_hold_signals(false);
}

/* The conn may have been closed, or even reused, since the event: settling is harmless then. */
static void visit(struct conn *conn, unsigned events)
{
    if (!guard_enter())
        return;
    lock_take(&conn->lock);
    if (conn->link && !conn_is_dormant(conn)) {
        conn->link->edges |= events;
        conn->link->kernel_ready_stale |= events != 0;
        conn_refresh(conn);
    }
    conn_leave(conn);
}

static struct conn *take_due(uint64_t now)
{
    guard_return();
    lock_take(&pump.lock);
    struct timer first = timers_first(&pump.timers);
    struct conn *conn = first.link && first.due_ns <= now ? first.link->conn : NULL;
    if (conn)
        timers_set(&pump.timers, first.link, NEVER);
    pump.serving = conn != NULL;
    if (pump.alarm_ns <= now)
        pump.alarm_ns = NEVER;
    set_alarm();
    lock_drop(&pump.lock);
    guard_leave();
    return conn;
}

static bool retire(void)
{
    guard_return();
    lock_take(&pump.lock);
    bool idle = !pump.members;
    bool ends = idle && !pump.kept;
    if (ends)
        stop();
    else if (idle)
        guard_hold_signals(false);
    lock_drop(&pump.lock);
    if (idle)
        pool_trim();
    guard_leave();
    return ends;
}

static void *run(void *unused)
{
    guard_thread_begins("snag-pump");
    for (;;) {
        struct epoll_event events[BATCH];
        int count = REAL(epoll_wait)(pump.epoll, events, BATCH, IDLE_MS);
        if (count < 0 && errno != EINTR) /* the host closed it unseen: timers still work */
            usleep(1000);
        for (int i = 0; i < count; i++)
            if (events[i].data.ptr)
                visit(events[i].data.ptr, events[i].events);

        /* A link that asks for another turn at once gets it after the sockets have had theirs. */
        uint64_t now = now_ns();
        for (struct conn *conn; (conn = take_due(now));)
            visit(conn, 0);
        if (count <= 0 && retire())
            break;
    }
    guard_thread_ends();
    return unused;
}

static bool start(void)
{
    /* Edge-triggered, so that the alarm need never be read. */
    struct epoll_event rings = {EPOLLIN | EPOLLET, {NULL}};
    pump.alarm_ns = NEVER;
    pump.running = own_adopt(REAL(epoll_create1)(EPOLL_CLOEXEC), &pump.epoll) &&
                   own_adopt(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), &pump.alarm) &&
                   REAL(epoll_ctl)(pump.epoll, EPOLL_CTL_ADD, pump.alarm, &rings) == 0 &&
                   guard_start_thread(run);
    if (!pump.running)
        stop();
    return pump.running;
}

static bool set_watched(struct link *link, bool watch)
{
    struct epoll_event event = {READ_EVENTS | WRITE_EVENTS | EPOLLPRI | EPOLLRDHUP | EPOLLET,
                                {link->conn}};
    if (watch == link->watched)
        return true;
    int operation = watch ? EPOLL_CTL_ADD : EPOLL_CTL_DEL;
    bool done = REAL(epoll_ctl)(pump.epoll, operation, link->conn->fd, &event) == 0 || !watch;
    link->watched = watch && done;
    return done;
}

bool pump_expect(struct link *link, uint64_t due_ns, bool watch)
{
    bool joins = watch || due_ns != NEVER;
    if (!joins && !link->joined)
        return true;
    if (!watch)
        set_watched(link, false);

    lock_take(&pump.lock);
    bool done = pump.running || start();
    if (done) {
        if (!pump.members)
            guard_hold_signals(true);
        pump.members += joins - link->joined;
        link->joined = joins;
        done = timers_set(&pump.timers, link, due_ns);
        set_alarm();
    }
    lock_drop(&pump.lock);
    return done && set_watched(link, watch);
}

void pump_keep(void)
{
    lock_take(&pump.lock);
    pump.kept = pump.running || start();
    lock_drop(&pump.lock);
}

void pump_leave(struct link *link)
{
    pump_expect(link, NEVER, false);
}

void pump_forked(void)
{
    stop();
}
