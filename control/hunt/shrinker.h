/* What the passes of shrink.h share. Each pass returns whether it has changed anything. */
#ifndef SNAG_CONTROL_HUNT_SHRINKER_H
#define SNAG_CONTROL_HUNT_SHRINKER_H

#include "control/hunt/shrink.h"

struct shrinker {
    const struct reproducer *reproducer;
    json_t *scenario;
    struct outcome *outcome;
    json_t *tried;  /* by scenario_key */
    size_t repeats; /* how often a smaller scenario must fail */
};

/* Takes over `candidate`. If it is accepted, what was borrowed from the old scenario is gone. */
bool shrinker_attempt(struct shrinker *shrinker, json_t *candidate);

/* The first makes one change, and the others all that they can. */
bool shrink_rules(struct shrinker *shrinker);
bool shrink_actions(struct shrinker *shrinker);
bool shrink_values(struct shrinker *shrinker);

#endif
