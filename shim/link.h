/* What a conn has while rules act on it: a flow, and the state of its traffic with the kernel.
 *
 * Hooks and the pump change a link and then settle it, which does all that has become due and tells
 * whoever waits. Everything here is for use inside the guard, with the conn locked. */
#ifndef SNAG_SHIM_LINK_H
#define SNAG_SHIM_LINK_H

#include "core/flow.h"
#include "shim/conn.h"

/* The most that one settling moves in either direction, so that the pump serves others in time. */
#define SETTLE_BUDGET_BYTES (1 << 20)

#define READ_EVENTS (POLLIN | POLLRDNORM)
#define WRITE_EVENTS (POLLOUT | POLLWRNORM)

enum dial_state {
    DIAL_KERNEL, /* the dial, if there is one, is the kernel's business */
    DIAL_HELD,
    DIAL_DUE, /* the blocked caller is to dial now */
    DIAL_FAILED,
};

enum reset_state { RESET_NONE, RESET_DRAINING, RESET_PAUSING, RESET_SENT };

struct link {
    struct conn *conn;
    struct flow flow;
    enum direction in; /* the stream that the host reads */
    enum direction out;

    int error;    /* for the host's next call, as the kernel keeps one */
    bool broken;  /* the kernel's socket has failed */
    bool noticed; /* the host has made a call on it since the link was made */

    uint8_t dial; /* enum dial_state */
    struct socket_address *target;

    uint32_t borrowed_bytes; /* offered to the flow, but still in the kernel */
    uint32_t read_spawns;    /* the session's + 1, when the host last read or waited to */
    uint64_t reader_seen_ns;

    bool has_deadline; /* as of the last settling */
    bool write_blocked;
    bool host_shut_down;
    bool host_closed; /* or is exiting */
    bool fin_sent;
    bool cut_told;
    bool was_shaped; /* a byte effect timed the bytes that are ready */
    bool reset_waited;
    uint8_t reset; /* enum reset_state */
    uint64_t sent_ns;
    uint64_t patience_ns; /* when to stop waiting for the peer, or 0 */

    /* Readiness, as poll's bits. */
    bool is_virtual; /* the kernel's answer would be wrong, so the host gets `events` */
    bool kernel_ready_stale;
    unsigned kernel_ready;
    unsigned events;
    unsigned edges; /* what has happened anew since the last settling */

    uint32_t shown_unit_changes;

    /* The pump's. */
    bool joined;
    bool watched;
    uint32_t timer_place; /* in the heap, from 1; under the pump's lock */
};

/* How many links the process has. Read anywhere. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t link_count;

bool link_open(struct conn *conn);
void link_close(struct link *link);

/* At its first use in a forked child: leaves to the parent what the parent will do. */
void link_forked(struct link *link);

/* Makes ready what is due, and sends it. Returns when to do so again. */
uint64_t link_advance(struct link *link);

/* May close the link, and destroy a conn that the host has closed. */
void link_settle(struct link *link);

/* Whether input must be looked at before the host hears of it. */
bool link_is_gated(struct link *link);

/* How many more bytes a stream may take, within the limits of the connection and the process. */
uint64_t link_room(struct link *link, enum direction direction);

/* The kernel's socket has failed. `error` is what a call of the shim's took from it, or 0. */
void link_break(struct link *link, int error);

/* Gives up on what the peer is owed, with a notice. */
void link_abandon(struct link *link, const char *reason);

/* The pending error, or 0. Only one call gets it. */
int link_take_error(struct link *link);

unsigned link_kernel_ready(struct link *link);

static inline struct stream *link_input(struct link *link)
{
    return &link->flow.streams[link->in];
}

static inline struct stream *link_output(struct link *link)
{
    return &link->flow.streams[link->out];
}

static inline uint64_t link_now_ns(const struct link *link)
{
    return link->conn->plan.scope.now_ns;
}

#endif
