/* `connect`, `connect_delay` and `redirect`.
 *
 * A dial under one of them is held before the kernel hears of it. When it is due, a blocked caller
 * dials for itself, and for any other the pump does. With the conn locked. */
#ifndef SNAG_SHIM_IO_DIAL_H
#define SNAG_SHIM_IO_DIAL_H

#include "core/stream/opening.h"
#include "shim/conn/ends.h"
#include "shim/conn/link.h"

/* Keeps the kernel from hearing of the dial until it is due. False for want of memory. */
bool dial_hold(struct link *link, const struct socket_address *target);

/* Ends that, and returns the address to dial. */
struct socket_address dial_release(struct link *link);

/* Returns when to call again, or NEVER. */
uint64_t dial_advance(struct link *link);

/* What a read or write gets on a dialling link: -EAGAIN, the dial's error, or if that was told
 * already, `afterwards`. 0 if the kernel is to answer. */
int dial_refusal(struct link *link, int afterwards);

void dial_forget(struct link *link);

#endif
