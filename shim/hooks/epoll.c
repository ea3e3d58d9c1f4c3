/* The epoll calls. */
#include "shim/calls/descriptors.h"
#include "shim/calls/discover.h"
#include "shim/calls/epoll_wait.h"
#include "shim/drive/sweep.h"
#include "shim/drive/visit.h"
#include "shim/runtime/timeout.h"
#include "shim/wait/epoll_entry.h"

#include <limits.h>

SNAG_HOOK int epoll_create(int size)
{
    int fd = REAL(epoll_create)(size);
    descriptors_add_epoll_set(fd);
    return fd;
}

SNAG_HOOK int epoll_create1(int flags)
{
    int fd = REAL(epoll_create1)(flags);
    descriptors_add_epoll_set(fd);
    return fd;
}

SNAG_HOOK int epoll_ctl(int epoll_fd, int operation, int fd, struct epoll_event *event)
{
    struct conn *conn = conn_tracked(fd);
    if (conn && operation == EPOLL_CTL_ADD)
        epoll_wait_claim(table_get(epoll_fd, ENTRY_EPOLL_SET));
    if (!conn || !conn_enter(conn, fd))
        return REAL(epoll_ctl)(epoll_fd, operation, fd, event);
    int result = epoll_entry_control(conn, epoll_fd, operation, fd, event);
    conn_leave(conn);
    return (int)to_libc(result);
}

struct wait {
    int fd;
    struct epoll_event *events;
    int capacity;
    const sigset_t *mask;
    enum { EPOLL_WAIT, EPOLL_PWAIT, EPOLL_PWAIT2 } call; /* the host's, which the shim keeps to */
};

static int wait_in_kernel(const struct wait *wait, uint64_t deadline_ns)
{
    uint64_t left_ns = deadline_ns;
    if (deadline_ns && deadline_ns != NEVER)
        left_ns -= least(deadline_ns, now_ns());
    struct timespec left = ns_timespec(left_ns);
    if (wait->call == EPOLL_PWAIT2)
        return REAL(epoll_pwait2)(wait->fd, wait->events, wait->capacity,
                                  left_ns == NEVER ? NULL : &left, wait->mask);
    int left_ms =
        left_ns == NEVER ? -1 : (int)least((left_ns + NS_PER_MS - 1) / NS_PER_MS, INT_MAX);
    if (wait->call == EPOLL_WAIT)
        return REAL(epoll_wait)(wait->fd, wait->events, wait->capacity, left_ms);
    return REAL(epoll_pwait)(wait->fd, wait->events, wait->capacity, left_ms, wait->mask);
}

/* What the host is to get of the events that a real wait gave. `sweeps` were made before it. */
static int amend(const struct wait *wait, uint32_t sweeps, int count)
{
    struct epoll_set *set = table_get(wait->fd, ENTRY_EPOLL_SET);
    if (!set)
        return count;
    epoll_wait_claim(set);
    if (sweep_catch_up() != sweeps)
        count = epoll_wait_withhold(set, wait->events, count);
    if (set->doorbell >= 0)
        epoll_wait_review_shared(set, wait->capacity);
    return epoll_set_amend(set, wait->events, count, wait->capacity);
}

static int wait_and_amend(const struct wait *wait, uint64_t deadline_ns)
{
    struct epoll_set *set = table_get(wait->fd, ENTRY_EPOLL_SET);
    if (set && !atomic_load(&set->is_proven))
        epoll_set_prove(set);
    epoll_wait_claim(set);
    for (;;) {
        uint32_t sweeps = sweep_catch_up();
        int count = wait_in_kernel(wait, deadline_ns);
        if (count <= 0 || (count = amend(wait, sweeps, count)) || now_ns() >= deadline_ns)
            return count;
    }
}

/* Whether the host may wait in the kernel, and have its answer as it is. */
static inline bool is_idle(int fd, uint64_t edition)
{
    const struct epoll_set *set = table_get(fd, ENTRY_EPOLL_SET);
    return LIKELY(sweep_is_needless(edition) && !atomic_load(&epoll_sets_intervene) &&
                  (!set || atomic_load(&set->is_proven)));
}

OUT_OF_LINE static int wait_ms(int fd, struct epoll_event *events, int capacity, int timeout_ms,
                               const sigset_t *mask, int call)
{
    return wait_and_amend(&(struct wait){fd, events, capacity, mask, call},
                          deadline_after(timeout_of_ms(timeout_ms)));
}

/* An idle wait, with what is needed to go on with it if the rules change meanwhile. */
struct outset {
    struct wait wait;
    int timeout_ms;
    uint32_t sweeps;
    uint64_t edition;
    struct timespec mark;
};

OUT_OF_LINE static int resume(const struct outset *outset, int count)
{
    return amend(&outset->wait, outset->sweeps, count)
               ?: wait_and_amend(&outset->wait,
                                 deadline_since(&outset->mark, timeout_of_ms(outset->timeout_ms)));
}

static inline void set_out(struct outset *outset, struct wait wait, int timeout_ms,
                           uint64_t edition)
{
    outset->wait = wait;
    outset->timeout_ms = timeout_ms;
    outset->sweeps = atomic_load_explicit(&sweep_count, memory_order_relaxed);
    outset->edition = edition;
    timeout_mark(&outset->mark, timeout_ms > 0);
}

static inline int conclude(const struct outset *outset, int count)
{
    bool unchanged =
        LIKELY(outset->edition == attachment_edition() && !atomic_load(&epoll_sets_intervene));
    return unchanged || count <= 0 ? count : resume(outset, count);
}

SNAG_HOOK int epoll_wait(int fd, struct epoll_event *events, int capacity, int timeout_ms)
{
    uint64_t edition = attachment_edition();
    if (!is_idle(fd, edition))
        return wait_ms(fd, events, capacity, timeout_ms, NULL, EPOLL_WAIT);
    struct outset outset;
    set_out(&outset, (struct wait){fd, events, capacity, NULL, EPOLL_WAIT}, timeout_ms, edition);
    return conclude(&outset, RESOLVED(epoll_wait)(fd, events, capacity, timeout_ms));
}

SNAG_HOOK int epoll_pwait(int fd, struct epoll_event *events, int capacity, int timeout_ms,
                          const sigset_t *mask)
{
    uint64_t edition = attachment_edition();
    if (!is_idle(fd, edition))
        return wait_ms(fd, events, capacity, timeout_ms, mask, EPOLL_PWAIT);
    struct outset outset;
    set_out(&outset, (struct wait){fd, events, capacity, mask, EPOLL_PWAIT}, timeout_ms, edition);
    return conclude(&outset, RESOLVED(epoll_pwait)(fd, events, capacity, timeout_ms, mask));
}

SNAG_HOOK int epoll_pwait2(int fd, struct epoll_event *events, int capacity,
                           const struct timespec *timeout, const sigset_t *mask)
{
    if (!timeout_is_valid(timeout) || !attachment.started)
        return REAL(epoll_pwait2)(fd, events, capacity, timeout, mask);
    return wait_and_amend(&(struct wait){fd, events, capacity, mask, EPOLL_PWAIT2},
                          deadline_after(timeout_of(timeout)));
}
