/* Turns failing cases into findings: confirms, shrinks, merges and classes them. */
#ifndef SNAG_CONTROL_HUNT_TRIAGE_H
#define SNAG_CONTROL_HUNT_TRIAGE_H

#include "control/hunt/baseline.h"
#include "control/hunt/cause.h"
#include "control/hunt/scenario.h"

#define TRIGGERS_MAX 16

enum standing {
    STANDING_CONFIRMED,
    STANDING_UNCONFIRMED, /* the hunt stopped before the rerun */
    STANDING_FLAKY,
    STANDING_IGNORED,
    STANDINGS
};

struct finding {
    struct fingerprint fingerprint;
    enum standing standing;
    json_t *scenario;
    struct outcome *outcome;
    bool shrunk; /* all the way */
    uint64_t first_case;
    uint64_t cases;         /* that were merged into it, the first included */
    json_t *triggers;       /* the scenarios of the first of those */
    struct cause causes[2]; /* before it was shrunk, and after */
    json_t *also; /* by their fingerprints, {rules, expect} of the other ways to its cause */
    json_t *ways; /* with actions: [expect, triggers] of each failure that has shrunk to it */
    struct comparison comparison;
};

struct triage {
    const struct reproducer *reproducer;
    const struct subject *baseline; /* or NULL */
    const json_t *ignored;          /* fingerprints, as keys */
    uint64_t usual_words;           /* for cause_of */
    struct finding *findings;
    size_t count;
};

/* Whether the case failed in a way that needs more runs. */
bool triage_needs_runs(const struct triage *triage, const json_t *scenario,
                       const struct outcome *outcome);

/* Takes over the outcome of a failed case. Returns its finding if that is new, and else NULL. The
 * pointer holds until the next call. */
const struct finding *triage_case(struct triage *triage, uint64_t number, const json_t *scenario,
                                  struct outcome *outcome);

/* Whether that is a finding that needs no fault. */
bool triage_is_usual(const struct triage *triage, struct failure failure);

size_t triage_count(const struct triage *triage, enum standing standing);

/* Those that make a hunt fail: the confirmed and the unconfirmed. */
size_t triage_failures(const struct triage *triage);

const char *standing_name(enum standing standing);

void triage_free(struct triage *triage);

#endif
