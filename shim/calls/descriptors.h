/* Keeps the table true as the host's descriptors come, multiply and go.
 *
 * Functions are for use outside the guard and keep errno, unless they say otherwise. */
#ifndef SNAG_SHIM_CALLS_DESCRIPTORS_H
#define SNAG_SHIM_CALLS_DESCRIPTORS_H

#include "shim/conn/ends.h"

/* Each takes the result of the call that made the descriptor, which may be negative. */
void descriptors_add_socket(int fd, int family, int type, int protocol);
void descriptors_add_accepted(int fd, int listener, const struct socket_address *peer);
void descriptors_add_epoll_set(int fd);
void descriptors_add_duplicate(int fd, int original);
void descriptors_add_plain(int fd, uintptr_t entry); /* ENTRY_IGNORED or ENTRY_UNKNOWN */

/* Those that a message has brought, and those that one is about to take elsewhere. */
void descriptors_add_received(const struct msghdr *message);
void descriptors_share_sent(const struct msghdr *message);

void descriptors_mark_listener(int fd);

/* The host has set an option that a link must heed, also in what a listener accepts. */
void descriptors_mark_unusual(int fd);

static inline bool descriptors_is_own(int fd)
{
    return table_get(fd, ENTRY_OWN) && attachment_is_mine();
}

/* With the conn locked: the host has one descriptor less of it, whose entry becomes `successor`.
 * Returns whether it has another. */
bool descriptors_detach(struct conn *conn, int fd, uintptr_t successor);

/* With the conn locked: `fd` is not this socket any more, or must be classified afresh. */
void descriptors_forget(struct conn *conn, int fd);

/* With the conn locked: it is not one to track. */
void descriptors_ignore(struct conn *conn);

#endif
