#include "shim/poller.h"

#include "shim/intake.h"
#include "shim/pool.h"

#include <pthread.h>
#include <sys/eventfd.h>

/* With no descriptor to be woken through, a thread looks again this often. */
#define BLIND_SLEEP_NS (2 * NS_PER_MS)

struct sleeper {
    struct sleeper *next;
    struct poller *poller;
    struct conn *conn; /* in whose list it is, or NULL */
    unsigned events;
};

/* From the pool, since conns point to it, and a signal handler may jump out of the call. */
struct poller {
    _Atomic int waker;
    bool sleeps;
    bool timed_out; /* by the real call, whose clock a preload may have made faster */
    nfds_t count;
    struct pollfd *asked; /* of the kernel: the host's entries, and then the waker */
    struct sleeper sleepers[];
};

static size_t poller_bytes(nfds_t count)
{
    return sizeof(struct poller) + count * sizeof(struct sleeper) +
           (count + 1) * sizeof(struct pollfd);
}

void sleepers_wake(struct conn *conn, unsigned events)
{
    for (struct sleeper *sleeper = conn->sleepers; sleeper; sleeper = sleeper->next)
        if ((sleeper->events & events) && sleeper->poller->waker >= 0)
            REAL(write)(sleeper->poller->waker, &(uint64_t){1}, sizeof(uint64_t));
}

static struct poller *poller_open(nfds_t count)
{
    if (count > TABLE_SIZE || !guard_enter())
        return NULL;
    struct poller *poller = pool_take_zeroed(poller_bytes(count));
    if (poller) {
        poller->waker = -1;
        poller->count = count;
        poller->asked = (struct pollfd *)(poller->sleepers + count);
    }
    guard_leave();
    return poller;
}

static void poller_close(void *context)
{
    struct poller *poller = context;
    if (!guard_enter())
        return;
    for (struct sleeper *sleeper = poller->sleepers; sleeper < poller->sleepers + poller->count;
         sleeper++) {
        if (!sleeper->conn)
            continue;
        lock_take(&sleeper->conn->lock);
        struct sleeper **place = &sleeper->conn->sleepers;
        while (*place && *place != sleeper)
            place = &(*place)->next;
        if (*place)
            *place = sleeper->next;
        lock_drop(&sleeper->conn->lock);
    }
    own_close(&poller->waker);
    pool_give(poller, poller_bytes(poller->count));
    guard_leave();
}

/* If the entry is a virtual link, answers it and returns true. */
static bool answer(struct poller *poller, struct sleeper *sleeper, struct pollfd *entry)
{
    struct conn *conn = entry->fd >= 0 ? conn_tracked(entry->fd) : NULL;
    bool enlists = poller->sleeps && !sleeper->conn;
    if (!conn || (conn_is_idle(conn) && !enlists) || !conn_enter(conn, entry->fd))
        return false;
    unsigned wanted = (unsigned short)entry->events | POLLERR | POLLHUP;
    if (conn->link && (wanted & READ_EVENTS))
        intake_claim(conn->link);
    if (conn->link)
        link_settle(conn->link);
    bool is_virtual = conn->link && conn->link->is_virtual;
    if (is_virtual)
        entry->revents = (short)(conn->link->events & wanted);
    if (enlists) {
        *sleeper = (struct sleeper){conn->sleepers, poller, conn, wanted};
        conn->sleepers = sleeper;
    }
    conn_leave(conn);
    return is_virtual;
}

/* One look at every entry, with a sleep in the kernel if none is ready. */
static int look(struct poller *poller, struct pollfd *entries, uint64_t deadline_ns,
                const sigset_t *mask)
{
    nfds_t count = poller->count;
    struct pollfd *asked = poller->asked;
    int ready = 0;
    for (nfds_t i = 0; i < count; i++) {
        entries[i].revents = 0;
        asked[i] = entries[i];
        if (answer(poller, &poller->sleepers[i], &entries[i]))
            asked[i].fd = -1;
        ready += entries[i].revents != 0;
    }
    asked[count] = (struct pollfd){poller->waker, POLLIN, 0};

    uint64_t wait_ns = 0;
    bool waits_it_out = poller->sleeps && !ready && poller->waker >= 0;
    if (poller->sleeps && !ready) {
        wait_ns = deadline_ns == NEVER ? NEVER : deadline_ns - least(deadline_ns, now_ns());
        wait_ns = poller->waker < 0 ? least(wait_ns, BLIND_SLEEP_NS) : wait_ns;
    }
    struct timespec wait = ns_timespec(wait_ns);
    int found = REAL(ppoll)(asked, count + (poller->waker >= 0), wait_ns == NEVER ? NULL : &wait,
                            ready ? NULL : mask);
    if (found < 0)
        return ready ? ready : -errno;
    poller->timed_out = waits_it_out && !found;
    if (asked[count].revents)
        REAL(read)(poller->waker, &(uint64_t){0}, sizeof(uint64_t));

    for (nfds_t i = 0; i < count; i++) {
        if (!asked[i].revents)
            continue;
        /* A gate may have closed during the sleep. */
        if (!wait_ns || !answer(poller, &poller->sleepers[i], &entries[i]))
            entries[i].revents = asked[i].revents;
        ready += entries[i].revents != 0;
    }
    return ready;
}

static int wait_for_any(struct poller *poller, struct pollfd *entries, uint64_t deadline_ns,
                        const sigset_t *mask)
{
    for (;;) {
        int ready = look(poller, entries, deadline_ns, mask);
        if (ready || poller->timed_out || now_ns() >= deadline_ns)
            return ready;
        if (!poller->sleeps) {
            guard_return();
            own_adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), &poller->waker);
            guard_leave();
            poller->sleeps = true;
        }
    }
}

int poller_wait(struct pollfd *entries, nfds_t count, uint64_t deadline_ns, const sigset_t *mask)
{
    struct poller *poller = poller_open(count);
    if (!poller) {
        struct timespec wait = ns_timespec(deadline_ns - least(deadline_ns, now_ns()));
        return (int)from_libc(
            REAL(ppoll)(entries, count, deadline_ns == NEVER ? NULL : &wait, mask));
    }
    int ready;
    pthread_cleanup_push(poller_close, poller);
    ready = wait_for_any(poller, entries, deadline_ns, mask);
    pthread_cleanup_pop(1);
    return ready;
}

bool poller_finds_link(const struct pollfd *entries, nfds_t count)
{
    if (!poller_has_links())
        return false;
    for (nfds_t i = 0; entries && i < count; i++)
        if (poller_is_linked(entries[i].fd))
            return true;
    return false;
}
