/* Runs scenarios against a subject, again and again, to see whether they fail as before. */
#ifndef SNAG_CONTROL_HUNT_LAB_H
#define SNAG_CONTROL_HUNT_LAB_H

#include "control/hunt/pool.h"

#define LAB_REPEATS 3

struct lab {
    struct pool *pool;
    const struct subject *subject;
    const char *seed; /* for scenarios with none of their own */
};

/* The trial borrows from both arguments. `scenario` is finished. */
struct trial lab_trial(const struct lab *lab, const json_t *scenario);

/* If the scenario fails in that way `times` times (at most LAB_REPEATS) out of `times`, one of the
 * outcomes, for free(). Otherwise NULL, also if the pool has stopped. */
struct outcome *lab_reproduce(const struct lab *lab, const json_t *scenario, struct failure failure,
                              size_t times);

#endif
