/* One run of the program under one set of rules, with a daemon of its own.
 *
 * trial_run takes over the calling process, which must be a fresh child: it adopts orphans, and
 * leaves no descendant alive. SIGTERM must be blocked; it ends the run early. */
#ifndef SNAG_CONTROL_HUNT_TRIAL_H
#define SNAG_CONTROL_HUNT_TRIAL_H

#include "control/hunt/failure.h"
#include "control/hunt/subject.h"
#include "core/shared/board.h"

#include <jansson.h>

#define TRIAL_EVENTS_MAX 32768
#define TRIAL_OUTPUT_BYTES 32768
#define TRIAL_TALE_BYTES (64 << 20)
#define LONGEST_CASE_TIMES 3 /* for what goes on moving bytes */

struct trial {
    const struct subject *subject;
    const json_t *rules;   /* an array, as in a rules document */
    const json_t *actions; /* or NULL */
    const char *seed;
    struct failure wanted; /* if the run has this among others, it is its failure, and its end */
    bool wait_for_closes;  /* give the server a moment to report its last connections */
};

/* Where a trial runs. */
struct bench {
    const char *library;
    const char *folder; /* private and empty */
    unsigned worker;
};

struct sighting {
    struct event event;
    int rule; /* its index in the trial's rules, or -1 */
};

/* Holds no pointer, so that it can lie in memory shared with the parent. */
struct outcome {
    bool finished;   /* else it was stopped, or there is an `error` */
    char error[640]; /* why the trial could not be run */
    struct failure failure;
    bool fired[RULES_MAX]; /* by the rule's index */
    bool was_moving;       /* a fault had slowed it so that it was stopped, with no failure */
    bool output_was_cut;
    char output[TRIAL_OUTPUT_BYTES + 1]; /* the last of it, from all the programs */
    size_t tale_bytes;                   /* it follows the sightings */
    size_t sighting_count;               /* the first ones, if there were more than fit */
    struct sighting sightings[];
};

#define OUTCOME_MAX_BYTES                                                                          \
    (sizeof(struct outcome) + TRIAL_EVENTS_MAX * sizeof(struct sighting) + TRIAL_TALE_BYTES)

static inline char *outcome_tale(const struct outcome *outcome)
{
    return (char *)(outcome->sightings + outcome->sighting_count);
}

/* For free(). */
struct outcome *outcome_copy(const struct outcome *outcome);

/* `outcome` is OUTCOME_MAX_BYTES long, and its fixed part is zeroed. */
void trial_run(const struct trial *trial, const struct bench *bench, struct outcome *outcome);

#endif
