/* New scenarios from old ones. Each result is a new reference, and may be a scenario that cannot
 * act. */
#ifndef SNAG_CONTROL_HUNT_MUTATE_H
#define SNAG_CONTROL_HUNT_MUTATE_H

#include "control/hunt/catalog.h"

#define MUTATE_RULES_MAX 4
#define MUTATE_STEPS_MAX 4

bool mutate_aims_at(const json_t *rule, const struct target *target);

/* The scenario, with one more fault on the match after the first `skip`. It becomes the next step
 * of a rule that ends just there, and otherwise a rule of its own. NULL if the scenario is too
 * large. */
json_t *mutate_add_fault(const json_t *scenario, const struct target *target, uint64_t skip,
                         const json_t *step);

/* The scenario, with the last step of each of its rules on the target going on for ever. */
json_t *mutate_persist(const json_t *scenario, const struct target *target);

/* A few random changes, which are a pure function of the arguments. `targets` is not empty. */
json_t *mutate_randomly(const json_t *scenario, const struct targets *targets,
                        const struct catalog *catalog, uint64_t key);

#endif
