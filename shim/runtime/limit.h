/* Keeps threads possible in a host that forbids itself new ones, as haproxy does.
 *
 * Such a host sets both values of RLIMIT_NPROC to 0. The shim sets the soft one alone, which binds
 * the host just as well, and shows it the hard one that it asked for. */
#ifndef SNAG_SHIM_RUNTIME_LIMIT_H
#define SNAG_SHIM_RUNTIME_LIMIT_H

#include <stdbool.h>
#include <sys/resource.h>

/* Does what prlimit does with this process's RLIMIT_NPROC. */
int limit_control(const struct rlimit64 *wanted, struct rlimit64 *previous);

/* Around the start of a thread. */
void limit_lift(bool lifts);

/* Sets the hard limit for real, since no shim will be there to show it. Keeps errno. */
void limit_enforce(void);

#endif
