/* Drops chunks of actions, and has the workload make those that stay simpler. */
#include "control/hunt/scenario.h"
#include "control/hunt/shrinker.h"
#include "control/hunt/workload.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#define ATTEMPTS_MAX 1000

static size_t action_count(const struct shrinker *shrinker)
{
    return json_array_size(scenario_actions(shrinker->scenario));
}

static bool may_go_on(const struct shrinker *shrinker)
{
    return workers_state(shrinker->reproducer->workers) == WORKERS_RUNNING &&
           json_object_size(shrinker->tried) < ATTEMPTS_MAX;
}

/* The rules may have counted on the traffic of those steps. */
static bool drop_steps(struct shrinker *shrinker, size_t start, size_t end)
{
    json_t *rest = must(json_array());
    FOR_ITEMS (action, scenario_actions(shrinker->scenario))
        if (action_index < start || action_index >= end || scenario_is_condition(action))
            json_array_append(rest, action);
    json_t *candidate = scenario_with_actions(shrinker->scenario, rest);
    json_t *earlier = scenario_copy(candidate);
    FOR_ITEMS (rule, scenario_rules(earlier))
        scenario_set_number(rule, "skip", 0);
    if (!shrinker_attempt(shrinker, candidate))
        return shrinker_attempt(shrinker, earlier);
    json_decref(earlier);
    return true;
}

/* The last step is most often the only one that matters. */
bool shrink_actions(struct shrinker *shrinker)
{
    size_t before = action_count(shrinker);
    if (before > 1)
        drop_steps(shrinker, 0, before - 1);
    for (size_t chunk = action_count(shrinker); chunk; chunk = chunk > 1 ? (chunk + 1) / 2 : 0)
        for (size_t start = 0; start < action_count(shrinker) && may_go_on(shrinker);)
            start += drop_steps(shrinker, start, start + chunk) ? 0 : chunk;
    return action_count(shrinker) < before;
}

bool shrink_values(struct shrinker *shrinker)
{
    const struct subject *subject = shrinker->reproducer->subject;
    bool has_changed = false;
    for (size_t index = 0; index < action_count(shrinker); index++) {
        json_t *actions;
        for (size_t way = 0; index < action_count(shrinker) && may_go_on(shrinker) &&
                             (actions = subject->workload->simplify(
                                  subject, scenario_actions(shrinker->scenario), index, &way));)
            if (shrinker_attempt(shrinker, scenario_with_actions(shrinker->scenario, actions)))
                has_changed = true;
            else
                way++;
    }
    return has_changed;
}
