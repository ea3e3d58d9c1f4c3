/* Lets held bytes go out before a signal ends the process, where the host has no handler for it.
 *
 * While bytes may be held, the shim's handler stands in for the default action of each such signal,
 * and the host is shown the default. Signals that mean a crash are left alone. */
#ifndef SNAG_SHIM_BACKGROUND_FATAL_H
#define SNAG_SHIM_BACKGROUND_FATAL_H

#include <signal.h>

/* Once, before main: what the handler does to let the bytes out. */
void fatal_prepare(void (*drain)(void));

/* Inside the guard. */
void fatal_arm(void);
void fatal_disarm(void);

/* Stand for sigaction, and for `set`, which is signal or one like it. Outside the guard. */
int fatal_sigaction(int number, const struct sigaction *action, struct sigaction *previous);
sighandler_t fatal_signal(sighandler_t (*set)(int, sighandler_t), int number, sighandler_t handler);

/* Ends the process by the signal's default action. */
void fatal_die_of(int number);

#endif
