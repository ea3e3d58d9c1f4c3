/* The way into the relay that `--relay` offers: it attends to the calls that the filter traps. */
#ifndef SNAG_CONTROL_RELAY_SUPERVISOR_H
#define SNAG_CONTROL_RELAY_SUPERVISOR_H

#include <stdbool.h>

/* Takes over the descriptor from filter_install. False, with errno set, on failure. */
bool supervisor_open(int traps_fd);

#endif
