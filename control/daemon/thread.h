/* The daemon's two uses of threads, which keep hosts served while something slow goes on. Each
 * thread blocks every signal. All calls here are made from the event loop's thread. */
#ifndef SNAG_CONTROL_DAEMON_THREAD_H
#define SNAG_CONTROL_DAEMON_THREAD_H

#include "core/shared/board.h"

struct event_base;
struct heartbeat;
struct jobs;

/* Keeps the heartbeat fresh until it is stopped. NULL, with errno, on failure. */
struct heartbeat *heartbeat_start(struct published_rules *published_rules);
void heartbeat_stop(struct heartbeat *heartbeat); /* takes NULL */

/* For how long the heartbeat has been stale since the last call, as when the daemon was stopped. */
uint64_t heartbeat_take_lapse_ns(struct heartbeat *heartbeat);

#define JOBS_MAX 64

typedef void job_work(void *context);
typedef void job_finish(void *context, bool abandoned);

/* NULL, with errno, on failure. */
struct jobs *jobs_open(struct event_base *base);

/* Waits for the jobs under way, and finishes them as abandoned. Takes NULL. */
void jobs_close(struct jobs *jobs);

/* Runs `work` on a thread of its own, and then `finish` on the loop. False if JOBS_MAX are under
 * way, or if no thread is to be had. */
bool jobs_start(struct jobs *jobs, job_work *work, job_finish *finish, void *context);

#endif
