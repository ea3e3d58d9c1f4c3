/* Tells whether a run behaved unlike all those before it. */
#ifndef SNAG_CONTROL_HUNT_NOVELTY_H
#define SNAG_CONTROL_HUNT_NOVELTY_H

#include "control/hunt/targets.h"

/* Adds the run's traits to `seen`, an object: how it ended, and about how often it used each
 * target. True if any of them is new. */
bool novelty_note(json_t *seen, const struct targets *targets, struct failure failure);

#endif
