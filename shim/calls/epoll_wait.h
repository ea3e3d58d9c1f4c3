/* What a wait on one of the host's epoll sets needs of the conns in it. Outside the guard. */
#ifndef SNAG_SHIM_CALLS_EPOLL_WAIT_H
#define SNAG_SHIM_CALLS_EPOLL_WAIT_H

#include "shim/wait/epoll_set.h"

/* The host waits on the set or adds to it, so after a fork its entries are this process's to move.
 * Takes NULL. */
void epoll_wait_claim(struct epoll_set *set);

/* Takes out of the kernel's events those of entries that have left it since they were collected.
 * Returns how many remain. */
int epoll_wait_withhold(struct epoll_set *set, struct epoll_event *events, int count);

/* Looks again at the first `count` ready entries whose input another process may have read
 * meanwhile. */
void epoll_wait_review_shared(struct epoll_set *set, int count);

#endif
