#include "control/hunt/shrink.h"

#include "control/hunt/scenario.h"
#include "control/hunt/shrinker.h"
#include "control/hunt/workload.h"
#include "control/util/memory.h"

#include <stdlib.h>

json_t *shrink_to_fired(const json_t *scenario, const struct outcome *outcome)
{
    json_t *fired = scenario_copy(scenario);
    for (size_t i = scenario_rule_count(scenario); i-- > 0;)
        if (!outcome->fired[i])
            json_array_remove(scenario_rules(fired), i);
    return fired;
}

bool shrinker_attempt(struct shrinker *shrinker, json_t *candidate)
{
    json_t *finished = scenario_finish(candidate);
    json_decref(candidate);
    if (!finished)
        return false;
    char *key = scenario_key(finished);
    struct outcome *outcome = NULL;
    if (!json_object_get(shrinker->tried, key) && !json_equal(finished, shrinker->scenario))
        outcome = reproduce(shrinker->reproducer, finished, shrinker->outcome->failure,
                            shrinker->repeats);
    json_object_set_new(shrinker->tried, key, json_true());
    free(key);
    struct outcome *unfaulted =
        outcome && !json_equal(scenario_actions(finished), scenario_actions(shrinker->scenario))
            ? reproduce_without_faults(shrinker->reproducer, finished, outcome->failure)
            : NULL;
    if (!outcome || unfaulted) {
        free(outcome);
        free(unfaulted);
        json_decref(finished);
        return false;
    }
    json_decref(shrinker->scenario);
    free(shrinker->outcome);
    shrinker->scenario = finished;
    shrinker->outcome = outcome;
    return true;
}

static struct shrinker shrink_fully(const struct reproducer *reproducer, const json_t *scenario,
                                    const struct outcome *outcome, size_t repeats)
{
    struct shrinker shrinker = {reproducer, scenario_copy(scenario), outcome_copy(outcome),
                                must(json_object()), repeats};
    /* Fewer actions make each later run shorter. */
    for (bool goes_on = true; goes_on;) {
        goes_on = shrink_actions(&shrinker);
        while (shrink_rules(&shrinker))
            goes_on = true;
        goes_on |= shrink_values(&shrinker);
    }
    json_decref(shrinker.tried);
    return shrinker;
}

/* Actions take many more runs to shrink, so one run for each change is tried first. */
void shrink(const struct reproducer *reproducer, json_t **scenario, struct outcome **outcome)
{
    bool is_hasty = workload_has_actions(reproducer->subject);
    struct shrinker shrinker =
        shrink_fully(reproducer, *scenario, *outcome, is_hasty ? 1 : REPRODUCE_REPEATS);
    is_hasty &= !json_equal(shrinker.scenario, *scenario);
    struct outcome *again = is_hasty ? reproduce(reproducer, shrinker.scenario,
                                                 shrinker.outcome->failure, REPRODUCE_REPEATS - 1)
                                     : NULL;
    if (is_hasty && !again && workers_state(reproducer->workers) == WORKERS_RUNNING) {
        json_decref(shrinker.scenario);
        free(shrinker.outcome);
        shrinker = shrink_fully(reproducer, *scenario, *outcome, REPRODUCE_REPEATS);
    }
    free(again);
    json_decref(*scenario);
    free(*outcome);
    *scenario = shrinker.scenario;
    *outcome = shrinker.outcome;
}
