/* The threads that are in a poll or a select on a conn. With the conn locked. */
#ifndef SNAG_SHIM_WAIT_SLEEPERS_H
#define SNAG_SHIM_WAIT_SLEEPERS_H

#include "shim/conn/conn.h"

struct sleeper {
    struct sleeper *next;
    const _Atomic int *waker; /* an eventfd, or -1 */
    struct conn *conn;        /* in whose list it is, or NULL */
    unsigned events;
};

void sleepers_add(struct conn *conn, struct sleeper *sleeper, const _Atomic int *waker,
                  unsigned events);
void sleepers_remove(struct sleeper *sleeper);

/* Wakes those that wait for any of these events. */
void sleepers_wake(struct conn *conn, unsigned events);

#endif
