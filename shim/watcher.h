/* The thread that brings changes to connections whose host is asleep: new rules, a window's edge,
 * a request to cut, and the daemon's death or return. It holds no descriptor. */
#ifndef SNAG_SHIM_WATCHER_H
#define SNAG_SHIM_WATCHER_H

/* Starts it if it is not running. `fd` is any open descriptor. Inside the guard. */
void watcher_start(int fd);

/* The pump cannot be had, so the watcher settles every link at its next tick. */
void watcher_stand_in(void);

/* In the main thread, at start and in a forked child. */
void watcher_prepare(void);

#endif
