/* Moves a link's output from its flow to the kernel: the bytes that are ready, and then the FIN or
 * the reset that waits behind them. Never blocks. With the conn locked. */
#ifndef SNAG_SHIM_IO_OUTPUT_H
#define SNAG_SHIM_IO_OUTPUT_H

#include "shim/conn/link.h"

/* Gives the kernel what it will take at once, and returns how much that is. */
size_t output_send(struct link *link, const struct iovec *parts, size_t count, int flags);

/* For what the host's own call has given it. */
void output_count_sent(struct link *link, ssize_t size);

/* Sends the ready bytes, in segments of their own if a byte effect timed them. Returns whether it
 * stopped only to give other links a turn. */
bool output_send_ready(struct link *link, bool was_shaped);

/* The same, and then the FIN or the reset. Returns when to call again, or NEVER. */
uint64_t output_advance(struct link *link, bool was_shaped);

/* The host has shut its side down; has closed the socket; has done so in a way that the kernel
 * turns into a reset; or is ending, and its peer must not wait for that. */
void output_shut_down(struct link *link);
void output_note_close(struct link *link);
void output_set_aborts(struct link *link, bool aborts);
void output_hang_up(struct link *link);

/* Whether the peer has yet to get bytes, a FIN or a reset. */
bool output_is_owed(struct link *link);

/* Whether a socket that the host has closed must stay open. */
bool output_lingers(struct link *link);

#endif
