/* poll, for a list of descriptors in which some may be virtual links. */
#ifndef SNAG_SHIM_POLLER_H
#define SNAG_SHIM_POLLER_H

#include "shim/link.h"
#include "shim/sweep.h"

/* Waiting for a conn that came through fork is a use of it. */
static inline bool poller_is_linked(int fd)
{
    const struct conn *conn = atomic_load(&conns_dormant) && table_get(fd, ENTRY_CONN)
                                  ? conn_update(fd, false)
                                  : table_get(fd, ENTRY_CONN);
    return conn && atomic_load(&conn->linked);
}

static inline bool poller_may_have_links(void)
{
    return atomic_load_explicit(&link_count, memory_order_relaxed) |
           atomic_load_explicit(&conns_dormant, memory_order_relaxed);
}

static inline bool poller_has_links(void)
{
    sweep_catch_up();
    return poller_may_have_links();
}

/* Whether it is sure that there are no links, without catching up. */
static inline bool poller_is_idle(void)
{
    return sweep_is_needless(session_edition()) && !poller_may_have_links();
}

/* A socket that came through exec or a message may be waited for before it is used. */
static inline void poller_discover(const struct pollfd *entries, nfds_t count)
{
    for (nfds_t i = 0; entries && i < count; i++)
        conn_tracked(entries[i].fd);
}

bool poller_finds_link(const struct pollfd *entries, nfds_t count);

static inline bool poller_is_needed(const struct pollfd *entries, nfds_t count)
{
    return !LIKELY(poller_is_idle()) && poller_finds_link(entries, count);
}

/* As ppoll, with a deadline that may be NEVER. Returns a negative errno on failure. Outside the
 * guard. */
int poller_wait(struct pollfd *entries, nfds_t count, uint64_t deadline_ns, const sigset_t *mask);

/* Wakes the threads that poll the conn for any of these events. With the conn locked. */
void sleepers_wake(struct conn *conn, unsigned events);

#endif
