/* The relay as CMD's parent.
 *
 * Yama lets it take sockets only from its descendants, so it adopts CMD's orphans too. It stays
 * until all of them have ended and their bytes have gone, whatever becomes of its own parent. */
#ifndef SNAG_CONTROL_RELAY_KEEPER_H
#define SNAG_CONTROL_RELAY_KEEPER_H

#include <stdbool.h>

/* Runs `command` under the filter, and reports on `channel` as control/launcher/family.h says. With
 * `is_tied`, the closing of that kills the command. Returns the status to exit with. */
int keeper_run(int channel, bool is_tied, char *const *command);

#endif
