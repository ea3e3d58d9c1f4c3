/* The life of the host process: its start, its forks, and its end by exit or exec.
 *
 * Outside the guard. Each may be called in a vfork child, and keeps errno. */
#ifndef SNAG_SHIM_PROCESS_H
#define SNAG_SHIM_PROCESS_H

#include <stdint.h>
#include <stdio.h>

/* Waits for what the peers are owed, and gives up the process's slots. */
void process_exit(void);

/* Around an exec. The second is reached only if it failed. */
void process_before_exec(char *const environment[]);
void process_after_exec(void);

/* Before a child is made without fork. */
void process_before_spawn(char *const environment[]);

/* A process that forbids itself new threads, as haproxy does, gets the shim's two beforehand. */
void process_before_limit(int resource, uint64_t limit);

/* Reports the faults of an inherited socket as skipped if stdin or stdout has used it, which shows
 * only afterwards. */
void process_notice_stdio(FILE *stream);

#endif
