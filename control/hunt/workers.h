/* Runs trials side by side, each in a child process, and notices when the hunt must stop.
 *
 * While the workers are open, SIGINT, SIGTERM and SIGHUP stop them and not the process. If the
 * process is killed, they still end their programs. One set at a time, in a single thread. */
#ifndef SNAG_CONTROL_HUNT_WORKERS_H
#define SNAG_CONTROL_HUNT_WORKERS_H

#include "control/hunt/trial.h"

#define WORKERS_MAX 32

enum workers_state { WORKERS_RUNNING, WORKERS_INTERRUPTED, WORKERS_OUT_OF_TIME, WORKERS_BROKEN };

struct workers;

struct workers_options {
    unsigned workers;
    uint64_t deadline_ns;           /* on the monotonic clock, or NEVER */
    void (*on_tick)(void *context); /* several times a second, or NULL */
    void *context;
};

/* On failure, says why and returns NULL. */
struct workers *workers_open(const struct workers_options *options);
void workers_close(struct workers *workers);

/* Runs trials in order, and starts no more once `is_enough` (which may be NULL) accepts an
 * outcome. Returns how many of the first trials have an outcome, each for free(); the others are
 * NULL. That is at least one, unless the workers have stopped. */
size_t workers_run(struct workers *workers, const struct trial *trials, size_t count,
                   struct outcome **outcomes,
                   bool (*is_enough)(size_t index, const struct outcome *outcome, void *context),
                   void *context);

/* Runs one trial as the given worker. NULL if the workers have stopped. */
struct outcome *workers_run_one(struct workers *workers, const struct trial *trial,
                                unsigned worker);

/* Workers that are broken have said what went wrong. */
enum workers_state workers_state(const struct workers *workers);

uint64_t workers_runs(const struct workers *workers);

#endif
