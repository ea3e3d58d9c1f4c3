/* The faults that a hunt tries, most telling first: the probes in the table of keys. */
#ifndef SNAG_CONTROL_HUNT_CATALOG_H
#define SNAG_CONTROL_HUNT_CATALOG_H

#include "control/hunt/targets.h"

struct catalog {
    const char *kinds; /* their names, with commas */
    bool is_empty;     /* --faults none */
    uint64_t case_time_ns;
};

/* `kinds` is the value of --faults, or NULL, and is kept. On failure, returns a message for
 * free(). */
char *catalog_choose(struct catalog *catalog, const char *kinds);

/* The steps that suit the target, as an array. A new reference. */
json_t *catalog_steps(const struct catalog *catalog, const struct target *target);

/* The longest delay on the target that cannot be taken for a hang. */
uint64_t catalog_longest_delay_ns(const struct catalog *catalog, const struct target *target);

#endif
