/* Locks, and the guard that makes them safe in someone else's process.
 *
 * A thread takes locks only between guard_enter and guard_leave, and makes no blocking call there.
 * Inside, it cannot be cancelled, its errno is kept, and fork waits for it. Locks nest in this
 * order: a connection, an epoll set, then any one of the others, and last the pool's. */
#ifndef SNAG_SHIM_RUNTIME_GUARD_H
#define SNAG_SHIM_RUNTIME_GUARD_H

#include <signal.h>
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

/* Has `on_unseen_fork` called in the child of a fork that no hook saw, before the shim does
 * anything else there. Its argument says whether no thread was inside at that time. */
void guard_start(void (*on_unseen_fork)(bool was_quiet));

/* Makes that call now, if it is owed. guard_enter does so too. */
void guard_notice_fork(void);

/* In a forked child, in place of guard_admit. */
void guard_forked(void);

/* For a signal handler. If the thread is inside, has the signal raised again once it has left. */
bool guard_defer_signal(int number);

/* Blocks all signals but those that a thread's own instructions raise. */
void guard_block_signals(sigset_t *previous);

/* The calling thread is one of the shim's, and keeps them blocked. */
void guard_adopt_thread(void);

#endif
