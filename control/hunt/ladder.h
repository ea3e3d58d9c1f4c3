/* Coarse ladders of values for the keys of a step, from the mildest or plainest to the harshest. */
#ifndef SNAG_CONTROL_HUNT_LADDER_H
#define SNAG_CONTROL_HUNT_LADDER_H

#include <jansson.h>
#include <stdint.h>

/* The rungs for the key, as an array of canonical values: empty if it has no ladder. With `below`,
 * only those under that value. Durations above `longest_ns` are left out. A new reference. */
json_t *ladder_rungs(const char *key, const json_t *below, uint64_t longest_ns);

#endif
