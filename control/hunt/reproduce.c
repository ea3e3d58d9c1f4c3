#include "control/hunt/reproduce.h"

#include "control/hunt/scenario.h"

#include <stdlib.h>

struct trial reproduce_trial(const struct reproducer *reproducer, const json_t *scenario)
{
    const char *own_seed = json_string_value(json_object_get(scenario, "seed"));
    return (struct trial){
        .subject = reproducer->subject,
        .rules = scenario_rules(scenario),
        .seed = own_seed ? own_seed : reproducer->seed,
    };
}

static bool differs(size_t index, const struct outcome *outcome, void *failure)
{
    (void)index;
    return !failure_equal(outcome->failure, *(const struct failure *)failure);
}

struct outcome *reproduce(const struct reproducer *reproducer, const json_t *scenario,
                          struct failure failure, size_t times)
{
    struct trial trials[REPRODUCE_REPEATS];
    struct outcome *outcomes[REPRODUCE_REPEATS] = {0};
    for (size_t i = 0; i < REPRODUCE_REPEATS; i++)
        trials[i] = reproduce_trial(reproducer, scenario);
    size_t done = workers_run(reproducer->workers, trials, times, outcomes, differs, &failure);
    bool reproduced = done == times;
    for (size_t i = 0; i < done; i++)
        reproduced &= !differs(i, outcomes[i], &failure);
    for (size_t i = reproduced ? 1 : 0; i < done; i++)
        free(outcomes[i]);
    return reproduced ? outcomes[0] : NULL;
}
