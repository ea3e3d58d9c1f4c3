/* The shim's own threads, which run only while they are needed, and get out of the host's way.
 *
 * Much that a process can do needs it to be alone, or applies to one thread: unshare, setns,
 * changes of privilege, seccomp, and a fork that runs no handlers. For those the threads are
 * *parked*: they end, and start again from the caller afterwards. */
#ifndef SNAG_SHIM_BACKGROUND_THREADS_H
#define SNAG_SHIM_BACKGROUND_THREADS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct thread {
    const char *name;
    void (*run)(void);   /* returns once it has paused or retired */
    void (*rouse)(void); /* has it call thread_pauses soon; called inside the guard */

    bool is_wanted;
    _Atomic bool runs;
    _Atomic int32_t tid;      /* 0 once it is known to have gone; -1 while it starts */
    _Atomic uint64_t left_ns; /* when `run` returned, or 0 */
    struct thread *next;
};

/* Once, before main; and in a forked child, which glibc may not know to be one. */
void threads_prepare(void);
void threads_forked(bool by_libc);

/* Makes sure that it runs, or will once it is no longer parked. Inside the guard. */
bool thread_start(struct thread *thread);

/* For the thread itself, inside the guard. After either is true, it must not enter again. Retiring
 * asks `is_needed`, if given, at a moment when a thread_start could no longer be missed. */
bool thread_pauses(struct thread *thread);
bool thread_retires(struct thread *thread, bool (*is_needed)(void));

/* Returns once the threads have gone, all but the caller. Outside the guard. Resuming is false if
 * one could not start again. */
void threads_park(void);
bool threads_resume(void);

/* From now on none starts. With `pretends`, thread_start succeeds all the same: the caller does the
 * threads' work itself. Anywhere. */
void threads_forbid(bool pretends);

/* Whether the host's main thread has ended, in whatever way, and left the process behind. */
bool threads_main_has_ended(void);

/* How many threads the host has, counting a main thread that has ended. 0 if it is not known. */
uint32_t threads_of_host(void);

#endif
