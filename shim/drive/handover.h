/* Under --tls, gives the relay each connection whose first bytes show that it can open it.
 *
 * Until those have been seen, a conn is *undecided*: it has a link, which neither rests nor reads.
 * Once it is handed over, its descriptors lead to the relay, and the conn only keeps the addresses.
 * With the conn locked. */
#ifndef SNAG_SHIM_DRIVE_HANDOVER_H
#define SNAG_SHIM_DRIVE_HANDOVER_H

#include "core/protocols/hello.h"
#include "shim/conn/conn.h"

/* Decides by bytes that the host is about to send, or that it will receive. */
void handover_decide(struct conn *conn, enum direction direction, struct text bytes);

/* Decides by what has arrived, if anything has. */
void handover_look(struct conn *conn);

#endif
