/* Stands in for hosts that have no rule thread, and may be asleep.
 *
 * For their idle connections it draws the connection rules when they come into force, and makes the
 * cuts that need no traffic, on a duplicate of the host's socket. It keeps nothing of a connection:
 * the draws are in the ledger, where the host finds them when it wakes. */
#ifndef SNAG_CONTROL_DAEMON_DEPUTY_H
#define SNAG_CONTROL_DAEMON_DEPUTY_H

#include "control/daemon/mappings.h"

struct deputy;

/* It goes to work after each publication. Unless hosts `may_outlive` the daemon, nothing waits
 * for its death. NULL, with errno, on failure. */
struct deputy *deputy_open(struct event_base *base, struct shared_memory *memory, bool may_outlive);
void deputy_close(struct deputy *deputy); /* takes NULL */

#endif
