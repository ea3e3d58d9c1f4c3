/* One run of the program under one set of rules, with a daemon of its own.
 *
 * trial_run takes over the calling process, which must be a fresh child: it adopts orphans, and
 * leaves no descendant alive. SIGTERM must be blocked; it ends the run early. */
#ifndef SNAG_CONTROL_HUNT_TRIAL_H
#define SNAG_CONTROL_HUNT_TRIAL_H

#include "control/hunt/failure.h"
#include "control/launcher/services.h"
#include "core/shared/board.h"

#include <jansson.h>

#define TRIAL_EVENTS_MAX 32768
#define TRIAL_OUTPUT_BYTES 32768

/* What is tested, and how it is judged. */
struct subject {
    json_t *command; /* its arguments, as strings */
    json_t *server;  /* a shell command, or NULL */
    json_t *oracles; /* shell commands */
    uint64_t case_time_ns;
    bool is_relayed;   /* the faults come from the relay, and not the shim */
    bool is_forced;    /* the program is not examined first */
    bool keeps_engine; /* likewise, but its services are */
    struct tls_options tls;
    struct service_options services;
    json_t *option_words; /* into which those two point, if it is from a finding */
};

struct trial {
    const struct subject *subject;
    const json_t *rules; /* an array, as in a rules document */
    const char *seed;
    bool wait_for_closes; /* give the server a moment to report its last connections */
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
    size_t sighting_count;               /* the first ones, if there were more than fit */
    struct sighting sightings[];
};

#define OUTCOME_MAX_BYTES (sizeof(struct outcome) + TRIAL_EVENTS_MAX * sizeof(struct sighting))

/* `outcome` is OUTCOME_MAX_BYTES long, and its fixed part is zeroed. */
void trial_run(const struct trial *trial, const struct bench *bench, struct outcome *outcome);

/* The arguments that run a shell command. A new reference. */
json_t *trial_shell_arguments(const char *command);

/* Those of an array, which they point into. For free(). */
char **subject_vector(const json_t *arguments);

/* The second is for what a copy of the subject shares with it. */
void subject_free(struct subject *subject);
void subject_free_options(struct subject *subject);

#endif
