/* poll, for a list of descriptors in which some may be virtual links. */
#ifndef SNAG_SHIM_CALLS_POLL_WAIT_H
#define SNAG_SHIM_CALLS_POLL_WAIT_H

#include "shim/calls/discover.h"
#include "shim/conn/link.h"
#include "shim/drive/sweep.h"

/* Waiting for a conn that came through fork is a use of it. */
static inline bool poll_wait_is_linked(int fd)
{
    const struct conn *conn = atomic_load(&conns_dormant) && table_get(fd, ENTRY_CONN)
                                  ? conn_update(fd, false)
                                  : table_get(fd, ENTRY_CONN);
    return conn && atomic_load(&conn->linked);
}

static inline bool poll_wait_may_have_links(void)
{
    return atomic_load_explicit(&link_count, memory_order_relaxed) |
           atomic_load_explicit(&conns_dormant, memory_order_relaxed);
}

static inline bool poll_wait_has_links(void)
{
    sweep_catch_up();
    return poll_wait_may_have_links();
}

/* Whether it is sure that there are no links, without catching up. */
static inline bool poll_wait_is_idle(void)
{
    return sweep_is_needless(attachment_edition()) && !poll_wait_may_have_links();
}

/* A socket that came through exec or a message may be waited for before it is used. */
static inline void poll_wait_discover(const struct pollfd *entries, nfds_t count)
{
    for (nfds_t i = 0; entries && i < count; i++)
        conn_tracked(entries[i].fd);
}

bool poll_wait_finds_link(const struct pollfd *entries, nfds_t count);

static inline bool poll_wait_is_needed(const struct pollfd *entries, nfds_t count)
{
    return !LIKELY(poll_wait_is_idle()) && poll_wait_finds_link(entries, count);
}

/* As ppoll, with a deadline that may be NEVER. Returns a negative errno on failure. Outside the
 * guard. */
int poll_wait(struct pollfd *entries, nfds_t count, uint64_t deadline_ns, const sigset_t *mask);

#endif
