/* A stream socket of the host's, shared by all the descriptors that refer to it.
 *
 * A conn is idle while no rule can act on it: hooks then only count its bytes, with no lock. Else
 * it has a link, and everything about it happens under its lock. A link is *resting* while it only
 * inspects what passes, and its calls then take a short way. A conn's memory is only ever
 * reused for another conn, so a stale pointer is safe to read and to lock; `serial` tells whether
 * it is still the same socket. */
#ifndef SNAG_SHIM_CONN_CONN_H
#define SNAG_SHIM_CONN_CONN_H

#include "core/rules/plan.h"
#include "shim/attach/attachment.h"
#include "shim/runtime/guard.h"
#include "shim/runtime/kernel.h"
#include "shim/runtime/table.h"

enum conn_state { CONN_FREE, CONN_UNCONNECTED, CONN_DIALLING, CONN_OPEN };

struct conn {
    /* These are read with no lock. The first is the edition under which it is idle, the complement
     * of that under which it rests, or 0. */
    _Atomic uint64_t edition;
    struct connection_slot *_Atomic slot; /* on the board, or else `no_slot` */
    _Atomic uint32_t serial;
    _Atomic uint8_t in; /* enum direction: the stream that the host reads */
    _Atomic uint8_t out;
    _Atomic bool reading; /* a thread is reading from the kernel, so the pump must not */
    _Atomic bool linked;
    _Atomic bool is_undecided; /* these two: see shim/drive/handover.h */
    _Atomic bool is_handed_over;
    /* These two hold while it rests. */
    _Atomic uint32_t opaque_bytes; /* of the next output, which the flow need not see */
    _Atomic bool may_read_first;   /* a read may wait in the kernel, and be inspected afterwards */

    uint8_t state; /* enum conn_state */
    uint8_t family;
    uint8_t followed_cuts;     /* of its slot's */
    bool calling : 1;          /* a thread is in the real connect */
    bool used : 1;             /* bytes have passed that its slot does not show */
    bool is_unusual : 1;       /* it may have options that the shim must heed */
    bool is_found : 1;         /* it did not come through a hook */
    _Atomic bool is_handed_on; /* it is among a spawn's file actions */
    uint16_t descriptors;
    uint16_t waiters; /* threads that sleep on `wakeups` */
    struct lock lock;
    _Atomic uint32_t wakeups; /* the futex of threads that the shim blocks */
    _Atomic int fd; /* one of its descriptors; the shim's own once the host has closed all */
    uint32_t forks; /* the attachment's, when this process first used it */
    _Atomic uint32_t spawns; /* the attachment's, when it was made */
    uint32_t slot_index;     /* kept after the slot is freed, as a hint for the next */
    _Atomic uint64_t cookie;
    struct link *link;
    union {
        struct epoll_entry *epoll_entries;
        struct conn *next_free; /* while it is CONN_FREE */
    };
    struct sleeper *sleepers; /* outlive the socket: each thread removes its own */
    struct conn *next_ever;
    struct plan plan;
};

/* What a conn that is not on the board counts in. */
extern __attribute__((visibility("hidden"))) struct connection_slot no_slot;

/* How many open conns came through fork and have not been used since. Read anywhere. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t conns_dormant;

static inline bool conn_is_idle(const struct conn *conn)
{
    return LIKELY(atomic_load(&conn->edition) == attachment_edition());
}

static inline struct connection_slot *conn_slot(const struct conn *conn)
{
    return atomic_load_explicit(&conn->slot, memory_order_relaxed);
}

/* Its link may have been marked before the socket was shared. */
static inline bool conn_is_resting(const struct conn *conn)
{
    return atomic_load(&conn->edition) == ~attachment_edition() &&
           atomic_load(&conn->spawns) == atomic_load(&attachment.spawns) &&
           !atomic_load(&conn_slot(conn)->is_shared);
}

/* Call before the input is looked at, which a thread that finds it resting may be about to read. */
static inline void conn_stop_resting(struct conn *conn)
{
    if (atomic_load_explicit(&conn->edition, memory_order_relaxed))
        atomic_store(&conn->edition, 0);
}

static inline ssize_t conn_count(struct conn *conn, const _Atomic uint8_t *direction, ssize_t size)
{
    if (size > 0)
        atomic_fetch_add_explicit(
            &conn_slot(conn)->bytes[atomic_load_explicit(direction, memory_order_relaxed)],
            (uint64_t)size, memory_order_relaxed);
    return size;
}

static inline ssize_t conn_count_sent(struct conn *conn, ssize_t size)
{
    return conn_count(conn, &conn->out, size);
}

static inline ssize_t conn_count_received(struct conn *conn, ssize_t size)
{
    return conn_count(conn, &conn->in, size);
}

/* Begins the list of all the conns that the process has ever had. Anywhere. */
struct conn *conn_first(void);

/* The rest is for use inside the guard, with the conn locked. */

/* Makes `fd` another descriptor of the conn that `original` has, if any. That is not locked yet. */
bool conn_duplicate(int fd, int original);

/* A new unconnected conn, locked, and not yet in the table. NULL, with a notice, if it cannot be
 * had. */
struct conn *conn_create(int fd, int family);

/* For one that holds nothing any more. It stays locked. */
void conn_free(struct conn *conn);

static inline void conn_await_first_bytes(struct conn *conn)
{
    atomic_store(&conn->is_undecided, true);
}

static inline void conn_decide(struct conn *conn)
{
    atomic_store_explicit(&conn->is_undecided, false, memory_order_relaxed);
}

/* Whether it came through fork and this process has not used it: it is still the parent's. */
static inline bool conn_is_dormant(const struct conn *conn)
{
    return conn->forks != attachment.forks;
}

/* Whether another process may have got the socket too. */
static inline bool conn_may_be_shared(const struct conn *conn)
{
    return conn->spawns != atomic_load(&attachment.spawns) || conn->plan.scope.is_shared;
}

#endif
