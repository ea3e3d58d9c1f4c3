/* Makes a failing scenario as small as it can be while it fails in the same way. */
#ifndef SNAG_CONTROL_HUNT_SHRINK_H
#define SNAG_CONTROL_HUNT_SHRINK_H

#include "control/hunt/reproduce.h"

/* Replaces a finished scenario and its outcome with smaller ones, the last of which has failed
 * REPRODUCE_REPEATS times in a row, until there is none or the workers stop. The scenario ends with
 * no rule if the failure needs none. */
void shrink(const struct reproducer *reproducer, json_t **scenario, struct outcome **outcome);

/* The scenario without the rules that had no effect in the outcome. A new reference. */
json_t *shrink_to_fired(const json_t *scenario, const struct outcome *outcome);

#endif
