/* Chooses the cases that have actions and no rules, and keeps what their tales tell. Like the
 * generator, it depends only on its seed and on what it was told, in order. */
#ifndef SNAG_CONTROL_HUNT_EXPLORER_H
#define SNAG_CONTROL_HUNT_EXPLORER_H

#include "control/util/dice.h"

struct explorer {
    struct dice dice;
    unsigned case_actions;
    json_t *traits;
    json_t *kept;   /* arrays of actions */
    json_t *toured; /* as keys, the places that a tour has been to */
    json_t *ground; /* the tours' actions that did no harm, on which faults are tried */
    /* These three are the sums of the tales' own. */
    json_t *avoid;
    json_t *pardons;
    json_t *counts;
};

struct explorer explorer_open(uint64_t key, unsigned case_actions);
void explorer_close(struct explorer *explorer);

/* Scenarios, as new references. A tour tries what no earlier one has. */
json_t *explorer_tour(struct explorer *explorer);
json_t *explorer_case(struct explorer *explorer);

/* Returns whether another tour would have something to do. */
bool explorer_learn_tour(struct explorer *explorer, const json_t *tale);
void explorer_learn(struct explorer *explorer, const json_t *tale, bool is_faulted);

/* Those of the tale's actions that are not spoilt. A new reference. */
json_t *explorer_sound_actions(const json_t *tale);

#endif
