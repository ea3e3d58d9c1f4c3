/* The reading end of the board's event ring. */
#ifndef SNAG_CONTROL_DAEMON_RING_H
#define SNAG_CONTROL_DAEMON_RING_H

#include "core/shared/board.h"

/* How long a host may take between claiming a position and publishing it. */
#define RING_PATIENCE_NS (250 * NS_PER_MS)

/* Starts zeroed. */
struct ring_reader {
    uint64_t head; /* the board's copy is only ever written */
    uint64_t lost; /* positions that were stepped over, or held no valid event */
    /* Positions before `suspect_tail` were all claimed by `suspect_ns`. */
    uint64_t suspect_tail;
    uint64_t suspect_ns;
};

enum ring_result {
    RING_EVENT,
    RING_EMPTY,
    RING_STALLED, /* the next position is claimed, but not yet published */
};

/* Takes the next event, with each field in range and its secrets removed. A `now_ns` of NEVER
 * waits for no host. */
enum ring_result ring_take(struct ring_reader *reader, struct board *board, uint64_t now_ns,
                           struct event *raw);

#endif
