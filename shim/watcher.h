/* The thread that brings changes to connections whose host is asleep: new rules, a window's edge,
 * a request to cut, and the daemon's death or return. It holds no descriptor. */
#ifndef SNAG_SHIM_WATCHER_H
#define SNAG_SHIM_WATCHER_H

#include "shim/session.h"

/* The generation that every connection has been brought up to. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t watcher_swept;

static inline bool watcher_has_swept(uint32_t generation)
{
    return generation == atomic_load(&watcher_swept);
}

void watcher_sweep(void);

/* Does the thread's work, if it has not yet got to the latest rules, so that a wait for readiness
 * never goes by older ones. Returns their generation. Outside the guard. */
static inline uint32_t watcher_catch_up(void)
{
    uint32_t generation = session_generation();
    if (__builtin_expect(!watcher_has_swept(generation), 0))
        watcher_sweep();
    return generation;
}

/* Starts it if it is not running. `fd` is any open descriptor. Inside the guard. */
void watcher_start(int fd);

/* The pump cannot be had, so the watcher settles every link at its next tick. */
void watcher_stand_in(void);

/* In the main thread, at start and in a forked child. */
void watcher_prepare(void);

#endif
