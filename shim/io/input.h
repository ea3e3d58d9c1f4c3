/* Moves a link's input from the backlog to its flow. With the conn locked.
 *
 * Bytes that the host has not asked for are only *borrowed*: the flow gets a copy, and they stay in
 * the backlog until the host reads them. So whichever process reads next, in whatever way, finds
 * them there. They are *taken* only if a cut or a protocol's layer changes them, or if the kernel's
 * buffer would hold back a host that reads in bulk or waits for more. Taken bytes come before
 * borrowed ones, and are put back as soon as the socket may be shared. */
#ifndef SNAG_SHIM_IO_INPUT_H
#define SNAG_SHIM_IO_INPUT_H

#include "shim/conn/link.h"

/* Takes in what has arrived at a closed gate, and discards what nobody will read. Returns when to
 * call again, or NEVER. */
uint64_t input_advance(struct link *link);

/* Whether the flow has used up its bytes, and more have arrived. */
bool input_is_behind(struct link *link);

/* Follows what others have read, and takes the borrowed bytes if a cut, an edit or an invented
 * answer has left the flow with something else than their copy. */
void input_reconcile(struct link *link);

/* The host reads or waits to read, so it is this process that the input is for. */
void input_claim(struct link *link);

/* How many of the queue's first bytes the kernel does not have. */
uint64_t input_private_bytes(struct link *link);

/* The host has had that many of the queue's first bytes, perhaps straight from the kernel. */
void input_consume(struct link *link, uint64_t size, bool from_kernel);

/* The host has read that many bytes which were not borrowed. */
void input_count(struct link *link, ssize_t size);

/* Puts back what was taken, if the socket may be shared. Uses no descriptor. */
void input_put_back(struct link *link);

/* Forgets the borrowed bytes, unless a fault has changed them. The kernel then answers. */
void input_give_back(struct link *link);

/* Forgets them in any case: the kernel no longer has them. */
void input_disown(struct link *link);

/* Whether a close now would be one with unread input, which the kernel answers with a reset. */
bool input_has_unread(struct link *link);

/* Before the last close: leaves unread input in the kernel only if the close `aborts`. */
void input_close(struct link *link);

/* Reports taken bytes as lost: the host goes on without this link. */
void input_abandon(struct link *link);

void input_rebase(struct link *link);
void input_forget(struct link *link);

#endif
