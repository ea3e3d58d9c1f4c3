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

/* Takes the entries out of the kernel's sets, or adds them again once their descriptors lead to
 * another socket. None is virtual. */
void epoll_entries_move(struct conn *conn, int operation);

bool epoll_entries_have(const struct conn *conn, int fd);

/* Drops the entries of a descriptor that is being closed, or with -1 all of them. */
void epoll_entries_forget(struct conn *conn, int fd);

/* Drops them all from the kernel's sets too, where a duplicate of the shim's would keep them. */
void epoll_entries_remove(struct conn *conn);

#endif
