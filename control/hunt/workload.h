/* What a case does to the program. The simplest workload runs the user's command. The others carry
 * out the case's *actions*, each a JSON object, and write what they did and saw in a tale.
 *
 * Three kinds of action mean the same to all of those:
 *
 *     {"draw": 16, "key": 7}   that many more, chosen in the run. It may also have `tour`, to try
 *                              each thing once with ordinary values; `avoid`, with places as its
 *                              keys; and `like`, an action to vary.
 *     {"mutate": "name", ...}  a *condition*, which holds for the whole case.
 *     any other                one step. A tale has these two kinds alone. */
#ifndef SNAG_CONTROL_HUNT_WORKLOAD_H
#define SNAG_CONTROL_HUNT_WORKLOAD_H

#include "control/hunt/subject.h"

#define ACTIONS_MAX 1000 /* of a case */

struct run;

struct workload {
    const char *oracles; /* their names, with commas; NULL if it has no actions */
    unsigned case_actions;
    unsigned unfaulted_case_actions;
    bool places_are_routes; /* so one bug may show at many */

    /* Reads what its options name. If it fails, it has said why. This and the next may be NULL. */
    bool (*open)(struct subject *subject);

    /* In the trial: before the server starts, and once it listens. They give false with the
     * outcome's `error`, and the second also if it has run out of time. */
    bool (*prepare)(struct run *run);
    bool (*perform)(struct run *run);

    /* The actions with a simpler one at `index`, as a new reference: the first way to do that from
     * number `*way` on, which is moved to it. NULL if there is none. */
    json_t *(*simplify)(const struct subject *subject, const json_t *actions, size_t index,
                        size_t *way);

    /* Tells the user what the sum of the tales' counts means, and adds to it for summary.json. */
    void (*conclude)(const struct subject *subject, json_t *counts);
};

extern const struct workload command_workload, request_workload, journey_workload;

static inline bool workload_has_actions(const struct subject *subject)
{
    return subject->workload->oracles != NULL;
}

/* Chooses the subject's workload by its options, and opens it. If not, says why. */
bool workload_open(struct subject *subject);

/* Reads --header options into the subject, and adds their values to its secrets. If one is bad,
 * says so. */
bool workload_take_headers(struct subject *subject, const struct option_list *lines);

bool workload_heeds(const struct subject *subject, const char *oracle);

#endif
