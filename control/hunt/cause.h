/* What a failing run tells of its cause, so that one bug with many ways to it is one finding. */
#ifndef SNAG_CONTROL_HUNT_CAUSE_H
#define SNAG_CONTROL_HUNT_CAUSE_H

#include "control/hunt/trial.h"

struct cause {
    struct failure failure;
    bool is_client;
    uint64_t port;   /* or 0 */
    bool stalls;     /* its one fault is a silence */
    bool breaks;     /* or an end of the connection, or no connection */
    bool is_wide;    /* a rule is aimed at a connection or a lookup, and at nothing inside one */
    bool is_mute;    /* it is on a route, and the output has no sign of the failure */
    uint64_t depth;  /* how many faults it takes */
    uint64_t faults; /* these three are hashes */
    uint64_t frame;  /* the program's own innermost one, in a stack trace */
    uint64_t last_words;
    /* Where this is the same, and not 0, the same failure has the same cause. It is 1 for a failure
     * that names its own place, or its objection's likeness. With no rule, once it is shrunk, it
     * may also be a hash of the conditions, or the frame. */
    uint64_t ground;
};

/* `scenario` has the rules that fired. `usual_words` are the last ones of a run that passes. */
struct cause cause_of(const struct subject *subject, const json_t *scenario,
                      const struct outcome *outcome, uint64_t usual_words);

/* The output of many actions may be that of many bugs, so this waits until few are left. */
void cause_note_shrunk(struct cause *cause, const json_t *scenario);

uint64_t cause_last_words(const struct outcome *outcome);

bool cause_is_shared(const struct cause *one, const struct cause *other);

#endif
