/* Locks, and the guard that makes them safe in someone else's process.
 *
 * A thread takes locks only between guard_enter and guard_leave, and makes no blocking call there.
 * Inside, it cannot be cancelled, its errno is kept, and fork waits for it. Locks nest in this
 * order: a connection, an epoll set, then any one of the others, and last the pool's. */
#ifndef SNAG_SHIM_GUARD_H
#define SNAG_SHIM_GUARD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct lock { /* free when zeroed */
    _Atomic uint32_t state;
};

void lock_take(struct lock *lock);
void lock_drop(struct lock *lock);
bool lock_is_wanted(const struct lock *lock);

/* False if the thread is inside already: a signal handler or an allocator has called a hook, which
 * must then pass the call through. */
__attribute__((warn_unused_result)) bool guard_enter(void);
void guard_leave(void);

/* Enters again, after a guard_leave around a blocking call. */
void guard_return(void);

/* While bytes may be queued, a handler's write must not overtake them, so signals wait outside the
 * guard. That costs two system calls, which is why it is not always so. */
void guard_hold_signals(bool hold);

/* Enters, and waits until no other thread is inside. False if one stays for a second, or if this
 * thread is inside already. Either way, guard_admit ends it. */
bool guard_exclude(void);
void guard_admit(void);

/* In a forked child, in place of guard_admit. If the exclusion had failed, locks may be held by
 * threads that are gone, so the guard never opens again. */
void guard_forked(bool excluded);

/* Starts a detached thread of the shim's, with all signals blocked. */
bool guard_start_thread(void *(*run)(void *));

/* The first and the last call of such a thread. */
void guard_thread_begins(const char *name);
void guard_thread_ends(void);
uint32_t guard_thread_count(void);

#endif
