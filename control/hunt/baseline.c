#include "control/hunt/baseline.h"

#include "control/util/memory.h"

#include <stdlib.h>

#define RUNS_EACH ((size_t)2)

struct subject baseline_subject(const struct subject *candidate, const char *command)
{
    struct subject baseline = *candidate;
    json_incref(baseline.oracles);
    if (candidate->server) {
        baseline.server = must(json_string_nocheck(command));
        json_incref(baseline.command);
        return baseline;
    }
    baseline.command = subject_shell_arguments(command);
    return baseline;
}

static const char *classify(struct outcome *const candidate[], struct outcome *const baseline[])
{
    for (size_t i = 1; i < RUNS_EACH; i++)
        if (!failure_equal(candidate[i]->failure, candidate[0]->failure) ||
            !failure_equal(baseline[i]->failure, baseline[0]->failure))
            return "nondeterminism";
    struct failure now = candidate[0]->failure;
    struct failure before = baseline[0]->failure;
    if (failure_equal(failure_through_shell(now), failure_through_shell(before)))
        return failure_is_real(now) ? "pre-existing" : "equivalent";
    return failure_is_real(before) ? "platform-difference" : "candidate-regression";
}

struct comparison baseline_compare(const struct reproducer *candidate,
                                   const struct subject *baseline, const json_t *scenario,
                                   struct failure failure)
{
    struct trial trials[2 * RUNS_EACH];
    struct outcome *outcomes[2 * RUNS_EACH];
    for (size_t i = 0; i < 2 * RUNS_EACH; i++) {
        trials[i] = reproduce_trial(candidate, scenario);
        trials[i].wanted = failure;
        if (i >= RUNS_EACH)
            trials[i].subject = baseline;
    }
    size_t done = workers_run(candidate->workers, trials, 2 * RUNS_EACH, outcomes, NULL, NULL);
    struct comparison comparison = {0};
    if (done == 2 * RUNS_EACH)
        comparison = (struct comparison){classify(outcomes, outcomes + RUNS_EACH),
                                         outcomes[RUNS_EACH]->failure};
    for (size_t i = 0; i < done; i++)
        free(outcomes[i]);
    return comparison;
}
