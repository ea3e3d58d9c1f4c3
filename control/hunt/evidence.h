/* What a run left behind, as scrubbed and printable text. Each result is for free(). */
#ifndef SNAG_CONTROL_HUNT_EVIDENCE_H
#define SNAG_CONTROL_HUNT_EVIDENCE_H

#include "control/hunt/scrub.h"
#include "control/hunt/trial.h"

/* The tail of the output, in whole lines. */
char *evidence_output(const struct outcome *outcome, struct scrubber *scrubber);

/* A line of JSON for each event. Of a long run, the faults and the last of the others. */
char *evidence_events(const struct outcome *outcome, const json_t *scenario,
                      struct scrubber *scrubber);

/* A line of text for each fault that was applied or skipped. */
char *evidence_faults(const struct outcome *outcome, const json_t *scenario,
                      struct scrubber *scrubber);

/* What the faults have hit, in words: "POST /pay, then COMMIT". */
char *evidence_hits(const struct outcome *outcome, struct scrubber *scrubber);

/* For a workload with actions, a new reference to the `steps` that led to the outcome's failure,
 * and its `detail`, `curl` and `screenshot` where it has them. Otherwise NULL. */
json_t *evidence_story(const struct outcome *outcome, struct scrubber *scrubber);

/* That as lines of text, for free(); and as messages, with long lines and long stories cut. */
char *evidence_story_text(const json_t *story);
void evidence_tell_story(const struct outcome *outcome, struct scrubber *scrubber);

#endif
