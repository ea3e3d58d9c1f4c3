/* Runs trials side by side, each in a child process, and notices when the hunt must stop.
 *
 * While a pool is open, SIGINT, SIGTERM and SIGHUP stop it and not the process. If the process is
 * killed, the workers still end their programs. One pool at a time, in a single thread. */
#ifndef SNAG_CONTROL_HUNT_POOL_H
#define SNAG_CONTROL_HUNT_POOL_H

#include "control/hunt/trial.h"

#define WORKERS_MAX 32

enum pool_state { POOL_RUNNING, POOL_INTERRUPTED, POOL_OUT_OF_TIME, POOL_BROKEN };

struct pool;

struct pool_options {
    unsigned workers;
    uint64_t deadline_ns;           /* on the monotonic clock, or NEVER */
    void (*on_tick)(void *context); /* several times a second, or NULL */
    void *context;
};

/* On failure, says why and returns NULL. */
struct pool *pool_open(const struct pool_options *options);
void pool_close(struct pool *pool);

/* Runs trials in order, and starts no more once `is_enough` (which may be NULL) accepts an
 * outcome. Returns how many of the first trials have an outcome, each for free(); the others are
 * NULL. That is at least one, unless the pool has stopped. */
size_t pool_run(struct pool *pool, const struct trial *trials, size_t count,
                struct outcome **outcomes,
                bool (*is_enough)(size_t index, const struct outcome *outcome, void *context),
                void *context);

/* Runs one trial as the given worker. NULL if the pool has stopped. */
struct outcome *pool_run_one(struct pool *pool, const struct trial *trial, unsigned worker);

/* A broken pool has said what went wrong. */
enum pool_state pool_state(const struct pool *pool);

uint64_t pool_runs(const struct pool *pool);

#endif
