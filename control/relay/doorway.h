/* Looks at a bridge's first bytes, and opens TLS or HTTP/2 where it finds them. */
#ifndef SNAG_CONTROL_RELAY_DOORWAY_H
#define SNAG_CONTROL_RELAY_DOORWAY_H

#include "control/relay/bridge.h"
#include "core/protocols/hello.h"

/* For bytes that have just been read, while `doorway.turns_left`. It may give the bridge a gateway,
 * or else a handshake, which then has the bytes. */
void doorway_look(struct bridge *bridge, enum direction direction, struct text bytes);

/* What kind of message the client has sent before its TLS. */
static inline enum opener doorway_preamble(const struct bridge *bridge)
{
    return opener_of(UP, buffer_text(&bridge->doorway.preamble));
}

#endif
