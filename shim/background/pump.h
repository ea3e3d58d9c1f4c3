/* The thread that settles links when their time comes, or when their socket changes.
 *
 * It starts at the first need and ends a second after the last, and its two descriptors go with it.
 * For use inside the guard, with the link's conn locked. */
#ifndef SNAG_SHIM_BACKGROUND_PUMP_H
#define SNAG_SHIM_BACKGROUND_PUMP_H

#include "shim/conn/link.h"

/* Once, before main: what the thread does for a conn, outside the guard. */
void pump_prepare(void (*attend)(struct conn *conn, unsigned events));

/* Has the link settled at `due_ns`, and with `watch`, whenever the kernel has news of its socket.
 * False for want of a descriptor, a thread or memory. */
bool pump_expect(struct link *link, uint64_t due_ns, bool watch);

/* Starts the thread if it is not running. False if it cannot be had. */
bool pump_start(void);
bool pump_is_running(void);

/* Call before conn->fd is closed or changed. */
void pump_leave(struct link *link);

/* Closes its descriptors, once the thread has gone for good, as in a forked child. */
void pump_clear(void);

/* For a link that has come through fork: the parent's pump had it. */
void pump_forked(struct link *link);

#endif
