/* The processes of a node, as its warden sees them: all that are below it, but for the relay's
 * keepers, which end by themselves. Each function leaves out `spared` and its own. */
#ifndef SNAG_CONTROL_LAUNCHER_MEMBERS_H
#define SNAG_CONTROL_LAUNCHER_MEMBERS_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

/* Each returns how many it has signalled. With 0 for a signal, it only counts. */
size_t members_signal(int number, pid_t spared);

/* Stops those that run. */
size_t members_pause(void);

/* Asks them all to end, and notes them in `asked`. Later calls ask only those that have lost their
 * parent since, and not the helpers that a process starts in order to end. Returns how many are
 * left. */
size_t members_ask_to_end(json_t *asked);

bool members_listen(pid_t spared);

#endif
