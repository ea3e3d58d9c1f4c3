#include "control/hunt/reproduce.h"

#include "control/hunt/scenario.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/util/tree.h"

#include <stdlib.h>

struct trial reproduce_trial(const struct reproducer *reproducer, const json_t *scenario)
{
    const char *own_seed = json_string_value(json_object_get(scenario, "seed"));
    return (struct trial){
        .subject = reproducer->subject,
        .rules = scenario_rules(scenario),
        .actions = scenario_actions(scenario),
        .seed = own_seed ? own_seed : reproducer->seed,
    };
}

static bool differs(size_t index, const struct outcome *outcome, void *failure)
{
    (void)index;
    return !failure_matches(outcome->failure, *(const struct failure *)failure);
}

struct outcome *reproduce(const struct reproducer *reproducer, const json_t *scenario,
                          struct failure failure, size_t times)
{
    struct trial trials[REPRODUCE_REPEATS];
    struct outcome *outcomes[REPRODUCE_REPEATS] = {0};
    for (size_t i = 0; i < REPRODUCE_REPEATS; i++) {
        trials[i] = reproduce_trial(reproducer, scenario);
        trials[i].wanted = failure;
    }
    size_t done = workers_run(reproducer->workers, trials, times, outcomes, differs, &failure);
    bool reproduced = done == times;
    for (size_t i = 0; i < done; i++)
        reproduced &= !differs(i, outcomes[i], &failure);
    for (size_t i = reproduced ? 1 : 0; i < done; i++)
        free(outcomes[i]);
    return reproduced ? outcomes[0] : NULL;
}

struct outcome *reproduce_without_faults(const struct reproducer *reproducer,
                                         const json_t *scenario, struct failure failure)
{
    if (!scenario_rule_count(scenario) || !*failure_place(&failure))
        return NULL;
    struct trial trial = reproduce_trial(reproducer, scenario);
    trial.rules = json_array();
    trial.wanted = failure;
    struct outcome *outcome = workers_run_one(reproducer->workers, &trial, 0);
    json_decref((json_t *)trial.rules);
    json_t *tale = outcome ? tale_of(outcome) : NULL;
    bool fails = outcome && failure_matches(outcome->failure, failure);
    FOR_ITEMS (objection, reproducer->subject->workload->places_are_routes
                              ? json_object_get(tale, "objections")
                              : NULL) {
        struct failure own = tale_failure(objection);
        if (outcome && !fails &&
            (fails = strcmp(failure_place(&own), failure_place(&failure)) == 0))
            outcome->failure = own;
    }
    json_decref(tale);
    if (fails)
        return outcome;
    free(outcome);
    return NULL;
}
