/* A conn's registrations in the host's epoll sets. With the conn locked. */
#ifndef SNAG_SHIM_WATCH_H
#define SNAG_SHIM_WATCH_H

#include "shim/epoll_set.h"

/* Does what epoll_ctl does. Returns 0 or a negative errno. */
int watch_control(struct conn *conn, int epoll_fd, int operation, int fd,
                  struct epoll_event *event);

/* Moves the watches out of the kernel or back, and reports `events`: to edge-triggered watches,
 * only if they are among the `news`. False if a set has no doorbell and cannot get one. */
bool watches_publish(struct conn *conn, bool is_virtual, unsigned events, unsigned news);

/* The host waits on the set or adds to it, so after a fork its watches are this process's to move.
 * Takes NULL. Outside the guard. */
void watches_claim(struct epoll_set *set);

/* Takes out of the kernel's events those of watches that have left it since they were collected.
 * Returns how many remain. Outside the guard. */
int watches_withhold(struct epoll_set *set, struct epoll_event *events, int count);

/* Looks again at the first `count` ready watches whose input another process may have read
 * meanwhile. Outside the guard. */
void watches_review_shared(struct epoll_set *set, int count);

bool watches_have(const struct conn *conn, int fd);

/* Drops the watches of a descriptor that is being closed, or with -1 all of them. */
void watches_forget(struct conn *conn, int fd);

/* Drops them all from the kernel's sets too, where a duplicate of the shim's would keep them. */
void watches_remove(struct conn *conn);

#endif
