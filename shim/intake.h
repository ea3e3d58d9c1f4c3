/* Moves a link's input from the kernel to its flow. With the conn locked.
 *
 * Bytes that the host has not asked for are only borrowed: they are peeked at, and stay in the
 * kernel until the host reads them. So a process that takes the socket over, by fork, exec or
 * SCM_RIGHTS, still finds them there. */
#ifndef SNAG_SHIM_INTAKE_H
#define SNAG_SHIM_INTAKE_H

#include "shim/link.h"

/* Takes in what has arrived at a closed gate, and discards what nobody will read. Returns when to
 * call again, or NEVER. */
uint64_t intake_advance(struct link *link);

/* Takes up to `size` bytes for a host that is reading. Returns whether the kernel may have more. */
bool intake_fetch(struct link *link, size_t size);

/* The host reads or waits to read, so it is this process that the input is for. */
void intake_claim(struct link *link);

/* Removes from the kernel the borrowed bytes that the host has now read. */
void intake_repay(struct link *link);

/* Forgets the borrowed bytes, which will be looked at afresh. */
void intake_disown(struct link *link);

/* Before the last close: unread input would turn its FIN into a reset. */
void intake_discard(struct link *link);

#endif
