/* Chooses a journey's next step from the controls that are in view. */
#ifndef SNAG_CONTROL_HUNT_JOURNEYS_PLANNER_H
#define SNAG_CONTROL_HUNT_JOURNEYS_PLANNER_H

#include "control/hunt/journeys/steps.h"
#include "control/util/dice.h"

/* Each is a new reference. A tour fills each field with ordinary text, tries each control, and
 * gives NULL once nothing is left. The other is random, and may be a variation of `like`. */
json_t *planner_tour(struct journey *journey);
json_t *planner_draw(struct journey *journey, struct dice *dice, const json_t *like);

#endif
