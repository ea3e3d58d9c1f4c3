/* A conn's registrations in the host's epoll sets. With the conn locked. */
#ifndef SNAG_SHIM_WAIT_EPOLL_ENTRY_H
#define SNAG_SHIM_WAIT_EPOLL_ENTRY_H

#include "shim/wait/epoll_set.h"

/* Does what epoll_ctl does. Returns 0 or a negative errno. */
int epoll_entry_control(struct conn *conn, int epoll_fd, int operation, int fd,
                        struct epoll_event *event);

/* Moves the entries out of the kernel or back, and reports `events`: to edge-triggered entries,
 * only if they are among the `news`. False if a set has no doorbell and cannot get one. */
bool epoll_entries_publish(struct conn *conn, bool is_virtual, unsigned events, unsigned news);

/* The host waits on the set or adds to it, so after a fork its entries are this process's to move.
 * Takes NULL. Outside the guard. */
void epoll_entries_claim(struct epoll_set *set);

/* Takes out of the kernel's events those of entries that have left it since they were collected.
 * Returns how many remain. Outside the guard. */
int epoll_entries_withhold(struct epoll_set *set, struct epoll_event *events, int count);

/* Looks again at the first `count` ready entries whose input another process may have read
 * meanwhile. Outside the guard. */
void epoll_entries_review_shared(struct epoll_set *set, int count);

bool epoll_entries_have(const struct conn *conn, int fd);

/* Drops the entries of a descriptor that is being closed, or with -1 all of them. */
void epoll_entries_forget(struct conn *conn, int fd);

/* Drops them all from the kernel's sets too, where a duplicate of the shim's would keep them. */
void epoll_entries_remove(struct conn *conn);

#endif
