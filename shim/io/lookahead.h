/* Decides when the flow is to see input that the host has not read, and how much. With the conn
 * locked. */
#ifndef SNAG_SHIM_IO_LOOKAHEAD_H
#define SNAG_SHIM_IO_LOOKAHEAD_H

#include "shim/conn/link.h"

/* Takes in what has arrived at a closed gate, and discards what nobody will read. Returns when to
 * call again, or NEVER. */
uint64_t lookahead_advance(struct link *link);

/* Whether the flow has used up its bytes, and more have arrived. */
bool lookahead_is_behind(struct link *link);

/* A call of the host's must see that many bytes at once. 0 ends that. */
void lookahead_want(struct link *link, uint64_t size);

#endif
