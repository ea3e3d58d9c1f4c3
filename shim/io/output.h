/* Moves a link's output from its flow to the kernel: the bytes that are ready, and then the FIN or
 * the reset that waits behind them. Never blocks. With the conn locked. */
#ifndef SNAG_SHIM_IO_OUTPUT_H
#define SNAG_SHIM_IO_OUTPUT_H

#include "shim/conn/link.h"

/* Returns when to call again, or NEVER. */
uint64_t output_advance(struct link *link);

/* The host has closed the socket, or is exiting: its FIN joins the queue. */
void output_close(struct link *link);

/* Whether the peer has yet to get bytes, a FIN or a reset. */
bool output_is_owed(struct link *link);

/* Whether a socket that the host has closed must stay open. */
bool output_lingers(struct link *link);

#endif
