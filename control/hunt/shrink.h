/* Makes a failing plan as small as it can be while it fails in the same way. */
#ifndef SNAG_CONTROL_HUNT_SHRINK_H
#define SNAG_CONTROL_HUNT_SHRINK_H

#include "control/hunt/lab.h"

/* Replaces a finished plan and its outcome with smaller ones, each of which has failed
 * LAB_REPEATS times in a row, until there is none or the pool stops. The plan ends with no rule if
 * the failure needs none. */
void shrink(const struct lab *lab, json_t **plan, struct outcome **outcome);

/* The plan without the rules that had no effect in the outcome. A new reference. */
json_t *shrink_to_fired(const json_t *plan, const struct outcome *outcome);

#endif
