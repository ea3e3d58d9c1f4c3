/* The ways in which the shim's time in a process ends, and what becomes of the bytes that it holds.
 *
 * Outside the guard. Each function may be called in a vfork child, and keeps errno. */
#ifndef SNAG_SHIM_PROCESS_ENDING_H
#define SNAG_SHIM_PROCESS_ENDING_H

#include <stdbool.h>

/* Each waits for what the peers are owed, up to --drain, and gives up the process's slots. */
void ending_by_exit(void);
void ending_by_signal(void);

/* Waits for the held bytes alone: before an exec, or a call in which libc ends the process. */
void ending_drain(void);

/* Around an exec, which gives up the slots. The second is reached only if it failed. */
void ending_before_exec(void);
void ending_after_exec(void);

/* Ends every fault, and waits until the held bytes have gone. */
void ending_let_go(const char *reason);

/* The same, and from then on the hooks pass every call through, with no system call of their own.
 * Without `host_may_connect`, only the connections that there are can miss a fault. With no
 * `reason`, there is nothing to report. */
void ending_stand_down(const char *reason, bool host_may_connect);

/* The last part of that alone, which takes no lock and closes nothing. */
void ending_withdraw(void);

/* For the rule thread, once the host's main thread has ended: if that was its last, lets the
 * process end as it would have. */
void ending_outlived(void);

#endif
