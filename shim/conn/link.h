/* What a conn has while rules act on it: a flow, and the state of its traffic with the kernel.
 *
 * Hooks and the pump change a link and then settle it, which does all that has become due and tells
 * whoever waits. Everything here is for use inside the guard, with the conn locked. */
#ifndef SNAG_SHIM_CONN_LINK_H
#define SNAG_SHIM_CONN_LINK_H

#include "core/stream/flow.h"
#include "shim/conn/conn.h"
#include "shim/io/arrivals.h"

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

    /* Input. Positions count the bytes that all processes have removed from the backlog. */
    uint64_t position;        /* of the backlog's first byte */
    uint64_t borrowed_bytes;  /* offered to the flow, but still in the backlog */
    uint64_t kept_bytes;      /* what the flow had of the input, when the two last agreed */
    uint64_t uncounted_bytes; /* seen to be gone, before their reader had counted them */
    uint64_t wanted_bytes;    /* that a call of the host's must see at once */
    uint64_t read_bytes;      /* by this process */
    struct arrivals arrivals;
    uint32_t grown_bytes; /* what the shim has added to the kernel's receive buffer */
    uint32_t low_water;   /* SO_RCVLOWAT */
    uint32_t read_spawns; /* the attachment's + 1, when the host last read or waited to */
    uint64_t reader_seen_ns;
    bool has_looked;
    bool hoards;      /* it has input that other processes cannot get at */
    bool was_refused; /* the host was told that there is nothing to read, though there was */

    /* Output. */
    uint64_t sent_position; /* the slot's count, as far as this process has accounted for it */
    uint64_t counted_bytes; /* its share of the process's `held_bytes` */
    uint32_t writes;        /* the slot's, as last seen */
    bool in_line;
    uint64_t queued_ns; /* since when it has waited for another process, or 0 */

    uint64_t audit_base[DIRECTIONS]; /* the kernel's counts less the slot's */

    bool has_deadline; /* as of the last settling */
    bool write_blocked;
    bool host_shut_down;
    bool host_closed; /* or is exiting */
    bool hangs_up;    /* the process is ending, and the peer must not wait for that */
    bool aborts;      /* the close is one that the kernel turns into a reset */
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

/* How many links the process has, without those of dormant conns. Read anywhere. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t link_count;

bool link_open(struct conn *conn);
void link_close(struct link *link);

/* At its first use in a forked child: leaves to the parent what the parent will do. */
void link_forked(struct link *link);

/* The conn has another slot now, whose counts begin elsewhere. */
void link_rebase(struct link *link);

/* Makes ready what is due, and sends it. Returns when to do so again. */
uint64_t link_advance(struct link *link);

/* Ends its faults, since nothing would keep their time. */
void link_go_without_pump(struct link *link);

/* May close the link, and destroy a conn that the host has closed. */
void link_settle(struct link *link);

/* Whether input must be looked at before the host hears of it. */
bool link_is_gated(struct link *link);

/* How many more bytes a stream may take, within the limits of the connection and the process. */
uint64_t link_room(struct link *link, enum direction direction);

/* The kernel's socket has failed. `error` is what a call of the shim's took from it, or 0. */
void link_break(struct link *link, int error);

/* Gives up on what the peer is owed, and reports that as lost. */
void link_abandon(struct link *link, const char *reason);

/* Something has gone wrong that concerns the bytes themselves: posts a notice, and obstructs. */
void link_complain(struct link *link, const char *reason);

/* Whether the kernel has an error that a call of the shim's would take from another process. */
bool link_error_is_anothers(struct link *link);

/* For a call that has bytes to report too: the host's next call gets the error. */
void link_keep_error(struct conn *conn, int error);

/* The pending error, or 0. Only one call gets it. */
int link_take_error(struct link *link);

unsigned link_kernel_ready(struct link *link);

static inline const struct stream *link_input(const struct link *link)
{
    return flow_stream(&link->flow, link->in);
}

static inline const struct stream *link_output(const struct link *link)
{
    return flow_stream(&link->flow, link->out);
}

static inline uint64_t link_now_ns(const struct link *link)
{
    return link->conn->plan.scope.now_ns;
}

#endif
