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

/* Offers the flow up to `size` more bytes of the backlog, and returns how many it got. Those with
 * no time of arrival came at `fresh_ns`. */
uint64_t input_borrow(struct link *link, uint64_t size, uint64_t fresh_ns);

/* Takes the borrowed bytes, but for the last `left_bytes`. A copy that `is_fresh` is trusted. */
void input_take(struct link *link, uint64_t left_bytes, bool is_fresh);

/* Drops what has arrived. Returns whether the stream has ended. */
bool input_discard(struct link *link);

/* The backlog has been seen to have that size. */
void input_note_backlog(struct link *link, uint64_t size);

/* When bytes came that are not borrowed yet. */
void input_note_arrival(struct link *link, struct arrival arrival);
void input_forget_arrivals(struct link *link);

/* The shim has reset the connection, and the kernel has dropped its copy of the borrowed bytes. */
void input_note_reset(struct link *link);

/* Follows what others have read, and takes the borrowed bytes if a cut, an edit or an invented
 * answer has left the flow with something else than their copy. */
void input_reconcile(struct link *link);

/* The host reads or waits to read, so it is this process that the input is for. */
void input_claim(struct link *link);

/* The host has passed the socket to another process, which may be the one to read. */
void input_unclaim(struct link *link);

/* Whether this process has claimed the input, or waits for it. */
bool input_is_awaited(const struct link *link);

/* How many of the queue's first bytes the kernel does not have. */
uint64_t input_private_bytes(struct link *link);

/* The host has had that many of the queue's first bytes, perhaps straight from the kernel. */
void input_consume(struct link *link, uint64_t size, bool from_kernel);

/* The host has read that many bytes which were not borrowed. */
void input_count(struct link *link, ssize_t size);

/* That and input_claim in one, for a resting link. */
void input_note_read(struct link *link, size_t size);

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

/* The conn has another slot, whose counts begin elsewhere. */
void input_rebase(struct link *link);

#endif
