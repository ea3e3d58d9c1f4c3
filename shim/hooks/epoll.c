/* The epoll calls. */
#include "shim/descriptors.h"
#include "shim/timeout.h"
#include "shim/watch.h"
#include "shim/watcher.h"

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
    if (!conn || !conn_enter(conn, fd))
        return REAL(epoll_ctl)(epoll_fd, operation, fd, event);
    int result = watch_control(conn, epoll_fd, operation, fd, event);
    conn_leave(conn);
    return (int)to_libc(result);
}

struct wait {
    int fd;
    struct epoll_event *events;
    int capacity;
    const sigset_t *mask;
    bool precise; /* the host's timeout is finer than milliseconds */
};

static struct epoll_set *intervening_set(int fd)
{
    struct epoll_set *set = table_get(fd, ENTRY_EPOLL_SET);
    return set && atomic_load_explicit(&set->intervenes, memory_order_acquire) ? set : NULL;
}

/* The parent took virtual links out of the kernel's set, so this process must report them. */
static void adopt(struct epoll_set *set)
{
    atomic_store(&set->inherited, false);
    for (int fd = 0; fd < table_end(); fd++) {
        struct conn *conn = table_get(fd, ENTRY_CONN);
        if (conn && atomic_load(&conn->linked) && conn->watches && conn_enter(conn, fd))
            conn_leave(conn);
    }
}

static int wait_in_kernel(const struct wait *wait, uint64_t deadline_ns)
{
    uint64_t left_ns = deadline_ns;
    if (deadline_ns && deadline_ns != NEVER)
        left_ns -= least(deadline_ns, now_ns());
    struct timespec left = ns_timespec(left_ns);
    if (wait->precise)
        return REAL(epoll_pwait2)(wait->fd, wait->events, wait->capacity,
                                  left_ns == NEVER ? NULL : &left, wait->mask);
    int left_ms =
        left_ns == NEVER ? -1 : (int)least((left_ns + NS_PER_MS - 1) / NS_PER_MS, INT_MAX);
    return REAL(epoll_pwait)(wait->fd, wait->events, wait->capacity, left_ms, wait->mask);
}

/* What the host is to get of the events that a real wait, begun under `generation`, gave. */
static int amend(struct epoll_set *set, const struct wait *wait, uint32_t generation, int count)
{
    if (watcher_catch_up() != generation)
        count = watches_withhold(set, wait->events, count);
    return epoll_set_amend(set, wait->events, count, wait->capacity);
}

OUT_OF_LINE static int wait_and_amend(struct epoll_set *set, const struct wait *wait,
                                      uint64_t deadline_ns)
{
    if (atomic_load(&set->inherited))
        adopt(set);
    for (;;) {
        uint32_t generation = watcher_catch_up();
        int count = wait_in_kernel(wait, deadline_ns);
        if (count <= 0 || (count = amend(set, wait, generation, count)) || now_ns() >= deadline_ns)
            return count;
    }
}

/* How things stood when an idle wait began. */
struct outset {
    uint32_t generation;
    struct timespec mark;
};

static inline bool is_still_idle(int fd, struct outset outset)
{
    return LIKELY(outset.generation == session_generation() && !intervening_set(fd));
}

OUT_OF_LINE static int resume(const struct wait *wait, struct outset outset, uint64_t timeout_ns,
                              int count)
{
    struct epoll_set *set = table_get(wait->fd, ENTRY_EPOLL_SET);
    if (!set)
        return count;
    return amend(set, wait, outset.generation, count)
               ?: wait_and_amend(set, wait, deadline_since(outset.mark, timeout_ns));
}

static inline int wait_ms(int fd, struct epoll_event *events, int capacity, int timeout_ms,
                          const sigset_t *mask, bool takes_mask)
{
    uint32_t generation = watcher_catch_up();
    struct epoll_set *set = intervening_set(fd);
    if (set)
        return wait_and_amend(set, &(struct wait){fd, events, capacity, mask, false},
                              deadline_after(timeout_of_ms(timeout_ms)));
    struct outset outset = {generation, timeout_mark(timeout_ms > 0)};
    int count = takes_mask ? REAL(epoll_pwait)(fd, events, capacity, timeout_ms, mask)
                           : REAL(epoll_wait)(fd, events, capacity, timeout_ms);
    if (count <= 0 || is_still_idle(fd, outset))
        return count;
    return resume(&(struct wait){fd, events, capacity, mask, false}, outset,
                  timeout_of_ms(timeout_ms), count);
}

SNAG_HOOK int epoll_wait(int fd, struct epoll_event *events, int capacity, int timeout_ms)
{
    return wait_ms(fd, events, capacity, timeout_ms, NULL, false);
}

SNAG_HOOK int epoll_pwait(int fd, struct epoll_event *events, int capacity, int timeout_ms,
                          const sigset_t *mask)
{
    return wait_ms(fd, events, capacity, timeout_ms, mask, true);
}

SNAG_HOOK int epoll_pwait2(int fd, struct epoll_event *events, int capacity,
                           const struct timespec *timeout, const sigset_t *mask)
{
    struct wait wait = {fd, events, capacity, mask, true};
    uint32_t generation = watcher_catch_up();
    struct epoll_set *set = intervening_set(fd);
    if (set && timeout_is_valid(timeout))
        return wait_and_amend(set, &wait, deadline_after(timeout_of(timeout)));
    struct outset outset = {generation, timeout_mark(timeout)};
    int count = REAL(epoll_pwait2)(fd, events, capacity, timeout, mask);
    if (count <= 0 || is_still_idle(fd, outset))
        return count;
    return resume(&wait, outset, timeout_of(timeout), count);
}
