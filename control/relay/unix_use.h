/* The relay leaves Unix sockets alone. This reports the rules that would have matched one. */
#ifndef SNAG_CONTROL_RELAY_UNIX_USE_H
#define SNAG_CONTROL_RELAY_UNIX_USE_H

#include "control/relay/owner.h"

/* The process dials or accepts at that address. */
void unix_use_note(const struct owner *owner, enum side side, const struct socket_address *server);

/* Reports the rules that have come since. */
void unix_use_review(void);

#endif
