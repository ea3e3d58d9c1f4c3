#include "control/hunt/lab.h"

#include "control/hunt/scenario.h"

#include <stdlib.h>

struct trial lab_trial(const struct lab *lab, const json_t *scenario)
{
    const char *own_seed = json_string_value(json_object_get(scenario, "seed"));
    return (struct trial){
        .subject = lab->subject,
        .rules = scenario_rules(scenario),
        .seed = own_seed ? own_seed : lab->seed,
    };
}

static bool differs(size_t index, const struct outcome *outcome, void *failure)
{
    (void)index;
    return !failure_equal(outcome->failure, *(const struct failure *)failure);
}

struct outcome *lab_reproduce(const struct lab *lab, const json_t *scenario, struct failure failure,
                              size_t times)
{
    struct trial trials[LAB_REPEATS];
    struct outcome *outcomes[LAB_REPEATS] = {0};
    for (size_t i = 0; i < LAB_REPEATS; i++)
        trials[i] = lab_trial(lab, scenario);
    size_t done = pool_run(lab->pool, trials, times, outcomes, differs, &failure);
    bool reproduced = done == times;
    for (size_t i = 0; i < done; i++)
        reproduced &= !differs(i, outcomes[i], &failure);
    for (size_t i = reproduced ? 1 : 0; i < done; i++)
        free(outcomes[i]);
    return reproduced ? outcomes[0] : NULL;
}
