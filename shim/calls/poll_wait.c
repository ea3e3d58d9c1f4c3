#include "shim/calls/poll_wait.h"

#include "shim/drive/settle.h"
#include "shim/drive/visit.h"
#include "shim/io/input.h"
#include "shim/runtime/pool.h"
#include "shim/wait/sleepers.h"

#include <pthread.h>
#include <sys/eventfd.h>

/* With no descriptor to be woken through, a thread looks again this often. */
#define BLIND_SLEEP_NS (2 * NS_PER_MS)

/* From the pool, since conns point to it, and a signal handler may jump out of the call. */
struct poll_wait {
    _Atomic int waker;
    bool sleeps;
    bool timed_out; /* by the real call, whose clock a preload may have made faster */
    nfds_t count;
    struct pollfd *asked; /* of the kernel: the host's entries, and then the waker */
    struct sleeper sleepers[];
};

static size_t poll_wait_bytes(nfds_t count)
{
    return sizeof(struct poll_wait) + count * sizeof(struct sleeper) +
           (count + 1) * sizeof(struct pollfd);
}

static struct poll_wait *poll_wait_open(nfds_t count)
{
    if (count > TABLE_SIZE || !guard_enter())
        return NULL;
    struct poll_wait *waiter = pool_take_zeroed(poll_wait_bytes(count));
    if (waiter) {
        waiter->waker = -1;
        waiter->count = count;
        waiter->asked = (struct pollfd *)(waiter->sleepers + count);
    }
    guard_leave();
    return waiter;
}

static void poll_wait_close(void *context)
{
    struct poll_wait *waiter = context;
    if (!guard_enter())
        return;
    for (struct sleeper *sleeper = waiter->sleepers; sleeper < waiter->sleepers + waiter->count;
         sleeper++) {
        if (!sleeper->conn)
            continue;
        lock_take(&sleeper->conn->lock);
        sleepers_remove(sleeper);
        lock_drop(&sleeper->conn->lock);
    }
    own_close(&waiter->waker);
    pool_give(waiter, poll_wait_bytes(waiter->count));
    guard_leave();
}

/* If the entry is a virtual link, answers it and returns true. */
static bool answer(struct poll_wait *waiter, struct sleeper *sleeper, struct pollfd *entry)
{
    struct conn *conn = entry->fd >= 0 ? conn_tracked(entry->fd) : NULL;
    bool enlists = waiter->sleeps && !sleeper->conn;
    if (!conn || (conn_is_idle(conn) && !enlists) || !conn_enter(conn, entry->fd))
        return false;
    unsigned wanted = (unsigned short)entry->events | POLLERR | POLLHUP;
    if (conn->link && (wanted & READ_EVENTS))
        input_claim(conn->link);
    if (conn->link)
        link_settle(conn->link);
    bool is_virtual = conn->link && conn->link->readiness.is_virtual;
    if (is_virtual)
        entry->revents = (short)(conn->link->readiness.events & wanted);
    if (enlists)
        sleepers_add(conn, sleeper, &waiter->waker, wanted);
    conn_leave(conn);
    return is_virtual;
}

/* One look at every entry, with a sleep in the kernel if none is ready. */
static int look(struct poll_wait *waiter, struct pollfd *entries, uint64_t deadline_ns,
                const sigset_t *mask)
{
    nfds_t count = waiter->count;
    struct pollfd *asked = waiter->asked;
    int ready = 0;
    for (nfds_t i = 0; i < count; i++) {
        entries[i].revents = 0;
        asked[i] = entries[i];
        if (answer(waiter, &waiter->sleepers[i], &entries[i]))
            asked[i].fd = -1;
        ready += entries[i].revents != 0;
    }
    asked[count] = (struct pollfd){waiter->waker, POLLIN, 0};

    uint64_t wait_ns = 0;
    bool waits_it_out = waiter->sleeps && !ready && waiter->waker >= 0;
    if (waiter->sleeps && !ready) {
        wait_ns = deadline_ns == NEVER ? NEVER : deadline_ns - least(deadline_ns, now_ns());
        wait_ns = waiter->waker < 0 ? least(wait_ns, BLIND_SLEEP_NS) : wait_ns;
    }
    struct timespec wait = ns_timespec(wait_ns);
    int found = REAL(ppoll)(asked, count + (waiter->waker >= 0), wait_ns == NEVER ? NULL : &wait,
                            ready ? NULL : mask);
    if (found < 0)
        return ready ? ready : -errno;
    waiter->timed_out = waits_it_out && !found;
    if (asked[count].revents)
        REAL(read)(waiter->waker, &(uint64_t){0}, sizeof(uint64_t));

    for (nfds_t i = 0; i < count; i++) {
        if (!asked[i].revents)
            continue;
        /* A gate may have closed during the sleep. */
        if (!wait_ns || !answer(waiter, &waiter->sleepers[i], &entries[i]))
            entries[i].revents = asked[i].revents;
        ready += entries[i].revents != 0;
    }
    return ready;
}

static int wait_for_any(struct poll_wait *waiter, struct pollfd *entries, uint64_t deadline_ns,
                        const sigset_t *mask)
{
    for (;;) {
        int ready = look(waiter, entries, deadline_ns, mask);
        if (ready || waiter->timed_out || now_ns() >= deadline_ns)
            return ready;
        if (!waiter->sleeps) {
            guard_return();
            own_adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), &waiter->waker);
            guard_leave();
            waiter->sleeps = true;
        }
    }
}

int poll_wait(struct pollfd *entries, nfds_t count, uint64_t deadline_ns, const sigset_t *mask)
{
    struct poll_wait *waiter = poll_wait_open(count);
    if (!waiter) {
        struct timespec wait = ns_timespec(deadline_ns - least(deadline_ns, now_ns()));
        return (int)from_libc(
            REAL(ppoll)(entries, count, deadline_ns == NEVER ? NULL : &wait, mask));
    }
    int ready;
    pthread_cleanup_push(poll_wait_close, waiter);
    ready = wait_for_any(waiter, entries, deadline_ns, mask);
    pthread_cleanup_pop(1);
    return ready;
}

bool poll_wait_finds_link(const struct pollfd *entries, nfds_t count)
{
    if (!poll_wait_has_links())
        return false;
    for (nfds_t i = 0; entries && i < count; i++)
        if (poll_wait_is_linked(entries[i].fd))
            return true;
    return false;
}
