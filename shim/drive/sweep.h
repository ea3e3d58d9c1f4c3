/* Brings all the connections up to date at once, so that no wait for readiness goes by old rules.
 *
 * The rule thread does that if there is one, and otherwise the host's next wait. Outside the guard,
 * unless a function says otherwise. */
#ifndef SNAG_SHIM_DRIVE_SWEEP_H
#define SNAG_SHIM_DRIVE_SWEEP_H

#include "shim/attach/attachment.h"

/* The edition under which no sweep is needed. It is 0 while that depends on the clock too. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t sweep_edition;
extern __attribute__((visibility("hidden"))) _Atomic uint32_t sweep_count;

static inline bool sweep_is_needless(uint64_t edition)
{
    return edition == atomic_load(&sweep_edition);
}

void sweep_now(void);
void sweep_if_due(void);

/* Returns how many sweeps have begun. */
static inline uint32_t sweep_catch_up(void)
{
    if (__builtin_expect(!sweep_is_needless(attachment_edition()), 0))
        sweep_if_due();
    return atomic_load_explicit(&sweep_count, memory_order_relaxed);
}

/* A connection will need a look at that time, though the edition stays the same. Anywhere. */
void sweep_expect(uint64_t due_ns);

/* Attaches to a new daemon, if the last has gone and it is time to try. */
void sweep_find_daemon(void);

#endif
