/* Classes a finding by running it against both the candidate and a baseline. */
#ifndef SNAG_CONTROL_HUNT_BASELINE_H
#define SNAG_CONTROL_HUNT_BASELINE_H

#include "control/hunt/reproduce.h"

struct comparison {
    const char *class; /* NULL if no comparison was made */
    struct failure baseline;
};

/* The subject with `command` in the place of the program that is preloaded. For subject_free. */
struct subject baseline_subject(const struct subject *candidate, const char *command);

struct comparison baseline_compare(const struct reproducer *candidate,
                                   const struct subject *baseline, const json_t *scenario,
                                   struct failure failure);

#endif
