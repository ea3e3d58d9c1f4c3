/* Keeps the output of the processes that share a socket in the order in which it was written.
 *
 * A process that holds bytes stands in the slot's *line*, and only the first in line sends. Whoever
 * writes meanwhile queues its bytes behind. One that is in line, but no longer last, has no room
 * until its own bytes have gone. With the conn locked, unless a function says otherwise. */
#ifndef SNAG_SHIM_CONN_LINE_H
#define SNAG_SHIM_CONN_LINE_H

#include "shim/conn/link.h"

/* Whether the process may queue bytes now; and makes it so, unless another has just got ahead. */
bool line_has_room(const struct link *link);
bool line_join(struct link *link);

void line_leave(struct link *link);

/* Whether another process has bytes that must go before any more of this one's. */
bool line_has_others(const struct link *link);

/* Before the host's bytes reach a protocol's layer, which another's `writes` may have left
 * behind. */
void line_follow_writers(struct link *link, bool writes);

/* Around each advance of the flow. The first pauses the output while it is another's turn. The
 * second shows what is still held, and returns when to call again, or NEVER. */
void line_take_turn(struct link *link);
uint64_t line_account(struct link *link);

/* Whether it is in line with nothing more to send, so that line_account will leave. */
bool line_is_through(struct link *link);

void line_count_sent(struct link *link, ssize_t size);

/* Asks those in line to let their bytes go at once. Needs no conn. */
void line_hurry(struct connection_slot *slot);

/* Waits until the descriptor's socket has no line, for bytes that will be written past the hooks.
 * After `patience_ns` it hurries those in line. Outside the guard. */
void line_await(int fd, uint64_t patience_ns);

/* In a forked child, which leaves its parent's bytes to the parent; and on a new slot. */
void line_forked(struct link *link);
void line_rebase(struct link *link);

#endif
