/* A stderr that never blocks. The daemon shares its thread with messages, and a full pipe or a
 * paused terminal would stop its heartbeat, and with it every fault.
 *
 * Between log_start and log_stop, what is written to `stderr` waits in a bounded buffer for a
 * thread of its own. Lines that do not fit are dropped, and counted in a later line. */
#ifndef SNAG_CONTROL_CLI_LOG_H
#define SNAG_CONTROL_CLI_LOG_H

void log_start(void);

/* Gives the lines so far a short while to get out. */
void log_flush(void);

/* Gives them a longer while, and ends the thread. */
void log_stop(void);

#endif
