/* One hunt, and its three parts: the runs without faults, the rounds of cases, and the results. */
#ifndef SNAG_CONTROL_HUNT_STATE_H
#define SNAG_CONTROL_HUNT_STATE_H

#include "control/hunt/explorer.h"
#include "control/hunt/generator.h"
#include "control/hunt/progress.h"
#include "control/hunt/scrub.h"
#include "control/hunt/settings.h"
#include "control/hunt/triage.h"
#include "control/hunt/workload.h"

#include <signal.h>

#define EXIT_INTERRUPTED (128 + SIGINT)

struct hunt {
    const struct settings *settings;
    struct subject baseline;
    struct reproducer reproducer;
    struct scrubber scrubber;
    struct progress progress;
    struct survey survey;
    struct generator *generator; /* NULL until the runs without faults have passed */
    struct explorer explorer;
    struct triage triage;
    uint64_t cases;
    uint64_t unfaulted_cases; /* those with no rule, which the next leaves out */
    uint64_t cases_without_fault;
    uint64_t slow_cases;
    json_t *records; /* of the first cases */
    bool exhausted;
};

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static inline bool hunt_is_running(const struct hunt *hunt)
{
    return workers_state(hunt->reproducer.workers) == WORKERS_RUNNING;
}

/* Requests to a server that snag did not start leave it nothing to put faults on. */
static inline bool hunt_has_no_faults(const struct hunt *hunt)
{
    const struct subject *subject = &hunt->settings->subject;
    return hunt->settings->catalog.is_empty ||
           (subject->asked.openapi && !subject_starts_servers(subject));
}

/* False if there can be no case. It has then said why, unless the workers were stopped. */
bool hunt_prepare(struct hunt *hunt);

void hunt_search(struct hunt *hunt);

/* Counts a case, learns from it, and deals with its failures. Takes over the outcome. */
void hunt_take_case(struct hunt *hunt, const json_t *scenario, struct outcome *outcome);

/* Writes the results, and returns the exit status. */
int hunt_conclude(struct hunt *hunt);

#endif
