/* What a conn has while rules act on it: a flow, and the state of its traffic with the kernel.
 *
 * Each part of that state has one owner, the module of its name, which alone writes it. Hooks and
 * the pump have the owners change a link and then settle it, which does all that has become due and
 * tells whoever waits. Everything here is for use inside the guard, with the conn locked. */
#ifndef SNAG_SHIM_CONN_LINK_H
#define SNAG_SHIM_CONN_LINK_H

#include "core/base/timers.h"
#include "core/stream/flow.h"
#include "shim/conn/conn.h"
#include "shim/runtime/arrivals.h"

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

struct failure_state {
    int error;          /* for the host's next call, as the kernel keeps one */
    bool broken;        /* the kernel's socket has failed */
    bool has_timed_out; /* on a dead link, which is what the flow's reset stands for */
};

struct deafness_state {
    uint64_t since_ns; /* when the link was first seen dead, or 0 */
    uint64_t due_ns;   /* when the kernel would give up what the host has written */
    bool is_deaf;
    bool is_told;
};

struct dial_progress {
    enum dial_state state;
    struct socket_address *target; /* while it is held */
};

/* Positions count the bytes that all processes have removed from the backlog. */
struct input_state {
    uint64_t position;        /* of the backlog's first byte */
    uint64_t borrowed_bytes;  /* offered to the flow, but still in the backlog */
    uint64_t kept_bytes;      /* what the flow had of the input, when the two last agreed */
    uint64_t uncounted_bytes; /* seen to be gone, before their reader had counted them */
    uint64_t read_bytes;      /* by this process */
    struct arrivals arrivals;
    uint32_t read_spawns; /* the attachment's + 1, when the host last read or waited to */
    bool hoards;          /* it has input that other processes cannot get at */
};

struct lookahead_state {
    uint64_t wanted_bytes; /* that a call of the host's must see at once */
    uint64_t reader_seen_ns;
    bool has_looked;
};

struct options_state {
    uint32_t grown_bytes; /* what the shim has added to the kernel's receive buffer */
    uint32_t low_water;   /* SO_RCVLOWAT */
};

struct line_state {
    uint64_t sent_position; /* the slot's count, as far as this process has accounted for it */
    uint64_t counted_bytes; /* its share of the process's `held_bytes` */
    uint64_t queued_ns;     /* since when it has waited for another process, or 0 */
    uint32_t writes;        /* the slot's, as last seen */
    bool in_line;
};

struct output_state {
    uint64_t sent_ns;
    uint64_t patience_ns; /* when to stop waiting for the peer, or 0 */
    bool host_shut_down;
    bool host_closed; /* or is exiting */
    bool hangs_up;    /* the process is ending, and the peer must not wait for that */
    bool aborts;      /* the close is one that the kernel turns into a reset */
    bool fin_sent;
    bool cut_told;
    bool reset_waited;
    uint8_t reset; /* enum reset_state */
};

struct audit_state {
    uint64_t base[DIRECTIONS]; /* the kernel's counts less the slot's */
};

/* Events are poll's bits. */
struct readiness_state {
    unsigned kernel_events;
    unsigned events;
    unsigned edges;    /* what has happened anew since the last settling */
    bool knows_kernel; /* `kernel_events` is up to date */
    bool is_virtual;   /* the kernel's answer would be wrong, so the host gets `events` */
    bool write_blocked;
    bool was_refused; /* the host was told that there is nothing to read, though there was */
    bool noticed;     /* the host has made a call on it since the link was made */
};

struct pump_state {
    struct timer timer; /* under the pump's lock */
    bool joined;
    bool watched;
};

struct rule_thread_state {
    uint32_t engaged_forks; /* the attachment's + 1, while the link needs the thread */
};

struct settle_state {
    uint32_t
        shown_changes; /* the scope's unit_changes + 1, when the slot last listed the firings */
    bool has_deadline;
};

struct link {
    struct conn *conn;
    enum direction in; /* the stream that the host reads */
    enum direction out;
    struct flow flow;

    struct failure_state failure;
    struct deafness_state deafness;
    struct dial_progress dial;
    struct input_state input;
    struct lookahead_state lookahead;
    struct options_state options;
    struct line_state line;
    struct output_state output;
    struct audit_state audit;
    struct readiness_state readiness;
    struct pump_state pump;
    struct rule_thread_state rule_thread;
    struct settle_state settle;
};

/* How many links the process has, without those of dormant conns. Read anywhere. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t link_count;

/* Whether input must be looked at before the host hears of it. */
bool link_is_gated(struct link *link);

/* How many more bytes a stream may take, within the limits of the connection and the process. */
uint64_t link_room(struct link *link, enum direction direction);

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

/* Whether another thread's request may get an invented answer, which must wake a reader. */
static inline bool link_expects_invention(const struct link *link)
{
    return link->in == DOWN && link->conn->plan.may_edit;
}

#endif
