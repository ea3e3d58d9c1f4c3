/* Runs scenarios against a subject, again and again, to see whether they fail as before. */
#ifndef SNAG_CONTROL_HUNT_REPRODUCE_H
#define SNAG_CONTROL_HUNT_REPRODUCE_H

#include "control/hunt/workers.h"

#define REPRODUCE_REPEATS 3

struct reproducer {
    struct workers *workers;
    const struct subject *subject;
    const char *seed; /* for scenarios with none of their own */
};

/* The trial borrows from both arguments. `scenario` is finished. */
struct trial reproduce_trial(const struct reproducer *reproducer, const json_t *scenario);

/* If the scenario fails in that way `times` times (at most REPRODUCE_REPEATS) out of `times`, one
 * of the outcomes, for free(). Otherwise NULL, also if the workers have stopped. */
struct outcome *reproduce(const struct reproducer *reproducer, const json_t *scenario,
                          struct failure failure, size_t times);

/* If the scenario has rules, and its actions fail at that place without them, the outcome with that
 * failure, for free(). */
struct outcome *reproduce_without_faults(const struct reproducer *reproducer,
                                         const json_t *scenario, struct failure failure);

#endif
