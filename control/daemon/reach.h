/* What the daemon and the relay can do to another process from outside. */
#ifndef SNAG_CONTROL_DAEMON_REACH_H
#define SNAG_CONTROL_DAEMON_REACH_H

#include "core/shared/attach.h"

/* pidfd_open and pidfd_getfd, with a negative errno for a failure. */
int reach_process(int32_t pid);
int reach_descriptor(int pidfd, int fd);

/* Zombies have. */
bool reach_has_died(int32_t pid);

/* Of the host at the other end of a Unix socket. */
struct attach_facts reach_examine(int socket_fd);

/* A pidfd of the process, or a negative errno. Any host can write any pid on the board, so a
 * process that does not have the board is refused. */
int reach_open(int32_t pid);

/* A duplicate of the process's socket with that SO_COOKIE, or a negative errno, which is -ENOENT if
 * it has closed it. `likely_fd` is tried first. */
int reach_take_socket(int pidfd, int32_t pid, int likely_fd, uint64_t cookie);

/* The same, with no search of its other descriptors. */
int reach_socket_at(int pidfd, int fd, uint64_t cookie);

#endif
