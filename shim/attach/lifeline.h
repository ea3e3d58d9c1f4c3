/* How the daemon learns of the death of a process whose pid means nothing to it.
 *
 * When a thread ends, however it ends, the kernel sets FUTEX_OWNER_DIED in the robust futex that it
 * was about to take. glibc leaves that place empty between its own locks, so the main thread's can
 * point to a word on the board. This needs no thread and no descriptor, and a forked child can do
 * it without the daemon. */
#ifndef SNAG_SHIM_ATTACH_LIFELINE_H
#define SNAG_SHIM_ATTACH_LIFELINE_H

#include <stdint.h>

/* Does nothing on another thread than the main one. */
void lifeline_tie(_Atomic uint32_t *word);

/* Makes no system call. */
void lifeline_untie(void);

#endif
