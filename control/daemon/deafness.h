/* The sockets of dead links drop all that arrives: see core/stream/closing.h.
 *
 * A host that is asleep cannot undo that, and no packet will wake it. So while the deputy has made
 * any socket deaf, a small process waits for the daemon's death, and then undoes it. */
#ifndef SNAG_CONTROL_DAEMON_DEAFNESS_H
#define SNAG_CONTROL_DAEMON_DEAFNESS_H

#include "core/shared/board.h"

#include <sys/types.h>

void deafness_set(int fd, bool is_deaf);

/* Whether the peer has acknowledged all that the socket has sent. */
bool deafness_can_begin(int fd);

/* Starts zeroed. */
struct deafness_watch {
    pid_t pid;
    int lifeline;
};

/* Starts that process, unless it runs. False if it cannot. */
bool deafness_watch(struct deafness_watch *watch, struct board *board);

/* Has it do its work now, and waits for that. */
void deafness_end_watch(struct deafness_watch *watch);

#endif
