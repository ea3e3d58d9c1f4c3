/* A relayed connection, and what the rules want of it.
 *
 * Its *near* end leads to the program, or under `snag proxy` to the server. Its *far* end is the
 * socket that the program would have had. */
#ifndef SNAG_CONTROL_RELAY_BRIDGE_H
#define SNAG_CONTROL_RELAY_BRIDGE_H

#include "control/relay/end.h"
#include "control/relay/facade.h"
#include "control/relay/owner.h"
#include "core/stream/flow.h"

/* What has been seen of a connection's start. */
struct doorway {
    uint8_t turns_left;     /* of the client's, until nothing more is looked for */
    struct buffer preamble; /* its last message, if that can be sent again before TLS */
    bool is_answered;       /* the server has answered that, and sent no more */
    bool has_leaf;          /* the client has been shown a sound certificate of snag's making */
    bool is_unsigned;       /* but one that no CA has signed */
    bool has_spoken;        /* inside TLS */
};

struct bridge {
    struct plan plan;            /* first, for bridge_find_records */
    struct flow *flow;           /* while rules act on it, or it holds bytes */
    struct end ends[DIRECTIONS]; /* by the stream that is read from each */
    enum direction out;          /* the stream from near to far */
    struct owner *owner;
    struct facade *facade; /* NULL under `snag proxy` */
    const void *attempt;   /* what `snag proxy` is dialling */
    struct doorway doorway;
    struct handshake *handshake; /* while its TLS is being opened */
    struct gateway *gateway;     /* if it carries HTTP/2 that is open */
    uint64_t opened_ns;
    uint64_t dead_since_ns; /* when its link was first seen dead, or 0 */
    bool has_ledger;        /* a host has handed it over, and may have drawn rules for it */
    /* Whoever drives the bridge gives it its `ring`, which is also called when the rules change. */
    struct alarm alarm;
    bool is_open; /* its dial has succeeded */
    bool has_traffic;
    struct {
        uint64_t next_ns; /* when to look at the program's own socket again */
        uint64_t pause_ns;
        bool has_copied_options;
        enum { FIN_UNSEEN, FIN_IN_DOUBT, FIN_JUDGED } fin;
        uint64_t doubt_ends_ns;
        uint64_t closed_ns; /* when it was found closed, or 0 */
    } review;
    struct connection_slot *slot;
    uint32_t slot_index;
    uint32_t shown_changes;
    struct bridge *next;
    struct bridge *previous;
};

static inline struct end *bridge_near(struct bridge *bridge)
{
    return &bridge->ends[bridge->out];
}

static inline struct end *bridge_far(struct bridge *bridge)
{
    return &bridge->ends[!bridge->out];
}

static inline uint64_t bridge_now_ns(const struct bridge *bridge)
{
    return bridge->plan.scope.now_ns;
}

/* Lists it and draws its rules: for a server as it opens, and for a client as it dials. Both its
 * ends are closed. */
struct bridge *bridge_new(struct owner *owner, enum side side, const struct socket_address *local,
                          const struct socket_address *peer);

/* The same for a connection that a host offers, which has a slot already; NULL if it has not. The
 * bridge is either given back, or else takes over the host's part and what that has drawn. */
struct bridge *bridge_borrow(struct owner *owner, const struct desk_request *request);
void bridge_give_back(struct bridge *bridge);
void bridge_take_over(struct bridge *bridge);
struct draw_record *bridge_find_records(struct scope *scope, struct connection_slot **slot);

/* What follows is another protocol from its first byte, and the flow holds nothing. */
void bridge_restart(struct bridge *bridge);

/* Dials the real server from `fd`, which does not block. Returns 0, or the errno of a failure. */
int bridge_dial(struct bridge *bridge, int fd, const struct socket_address *target);

/* A client's dial has succeeded. */
void bridge_establish(struct bridge *bridge, const struct socket_address *local);

/* Both take the time. The second follows the rules, and the cuts that users ask for. */
bool bridge_is_stale(struct bridge *bridge);
void bridge_refresh(struct bridge *bridge);

/* Opens a flow if there is none. bridge_tidy closes it once it is spent, and lists its firings. */
struct flow *bridge_flow(struct bridge *bridge);
void bridge_tidy(struct bridge *bridge);

void bridge_count(struct bridge *bridge, enum direction direction, size_t size);

/* Lets the held bytes go, and skips all later faults. */
void bridge_obstruct(struct bridge *bridge, const char *reason);

/* Closes both ends, and frees it. */
void bridge_close(struct bridge *bridge);

bool bridges_exist(void);
bool bridges_any(bool (*test)(struct bridge *bridge));
void bridges_ring(void);
void bridges_join_board(void);

#endif
