/* What a workload with actions has done and seen in one run, as a JSON object:
 *
 *     actions, steps   each as it was carried out, and in words
 *     opening          what came before those, in words
 *     objections       [{expect, after: a count of actions, detail, curl, screenshot: base64,
 *                      likeness: a number that is the same wherever its cause is}]
 *     traits           for each thing that was seen, the count of actions by then
 *     counts           objects of numbers, which the hunt adds up
 *     spoilt           as keys, the indexes of actions that are no ground to build on
 *     avoid            by place, whether to avoid it always, or just in half of the cases
 *     pardons          as keys, each `expect` that this run has shown to be wrong
 *     toured           as keys, the places that a tour has been to
 *     is_cut_short     true if there are more of those
 *     last             until the run ends, {place, curl} for a death of the server
 *
 * A run goes on after an objection where it can, so that one bug does not hide the others. */
#ifndef SNAG_CONTROL_HUNT_TALE_H
#define SNAG_CONTROL_HUNT_TALE_H

#include "control/hunt/run.h"

/* ---- In the trial ---- */

json_t *tale_new(void);

/* Takes over the words. */
void tale_add_action(struct run *run, const json_t *action, char *words);

/* Takes over the detail. Returns the objection, or NULL if it is a repeat or its oracle is off. */
json_t *tale_object(struct run *run, const char *oracle, const char *place, char *detail);
void tale_pardon(struct run *run, const char *oracle, const char *place);

void tale_note_trait(struct run *run, const char *place, const char *trait);
void tale_count(struct run *run, const char *group, const char *name);

/* Of the last action. */
void tale_spoil(struct run *run);
void tale_avoid(struct run *run, const char *place, bool always);

/* Whether no more actions should be taken. */
bool tale_is_over(struct run *run);

/* Adds the outcome's failure to the objections, makes the one that was wanted or else the first its
 * failure, and puts the tale in it. Nothing more may be added to its sightings. */
void tale_close(struct run *run);

/* ---- In the hunt ---- */

/* A new reference, or NULL for a workload with no actions. */
json_t *tale_of(const struct outcome *outcome);

struct failure tale_failure(const json_t *objection);

/* Or NULL. */
json_t *tale_find(const json_t *tale, struct failure failure);

#endif
