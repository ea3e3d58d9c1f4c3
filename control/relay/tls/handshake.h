/* Opens a bridge's TLS: first with the real server, and then with the client.
 *
 * The client has had no byte until the server is known to be good. So wherever it is not, the
 * relay dials again, and the two shake hands themselves. Meanwhile nobody else reads the ends. */
#ifndef SNAG_CONTROL_RELAY_TLS_HANDSHAKE_H
#define SNAG_CONTROL_RELAY_TLS_HANDSHAKE_H

#include "control/relay/bridge.h"

/* Sets `bridge->handshake`. The bytes are the start of the ClientHello. */
void handshake_begin(struct bridge *bridge, struct text bytes);

/* Returns when to call again, or NEVER. It may leave `bridge->handshake` NULL: the ends then have
 * ciphers, or the ClientHello is in the flow, or both ends are closed. */
uint64_t handshake_advance(struct bridge *bridge);

/* Takes a bridge with none. */
void handshake_drop(struct bridge *bridge);

/* These report a client that does not take the leaf after all: by its first bytes, or by its close
 * if it has sent none. */
void handshake_review_bytes(struct bridge *bridge, struct text bytes);
void handshake_review_close(struct bridge *bridge);

#endif
