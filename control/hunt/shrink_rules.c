/* Drops rules, steps and keys, and moves values down their ladders. */
#include "control/hunt/shrinker.h"

#include "control/hunt/ladder.h"
#include "control/hunt/scenario.h"
#include "control/rules/rules.h"

#include <stdlib.h>

static const uint64_t small_numbers[] = {0, 1, 2, 3, 4, 5, 8, 16};

/* A copy of the scenario being changed, and places in it. */
struct shrinking {
    json_t *scenario;
    json_t *rule;
    json_t *step;
};

static struct shrinking draft_of(const struct shrinker *shrinker, size_t rule, size_t step)
{
    struct shrinking draft = {.scenario = scenario_copy(shrinker->scenario)};
    draft.rule = scenario_rule(draft.scenario, rule);
    draft.step = json_array_get(scenario_steps(draft.rule), step);
    return draft;
}

static bool drop_rule(struct shrinker *shrinker, size_t index)
{
    json_t *without = scenario_copy(shrinker->scenario);
    json_array_remove(scenario_rules(without), index);

    /* Another rule on the same target may do the work of both, if it goes on for longer. */
    json_t *merged = scenario_copy(without);
    json_t *match = scenario_match_of(scenario_rule(shrinker->scenario, index));
    for (size_t i = 0; i < scenario_rule_count(merged); i++) {
        json_t *other = scenario_match_of(scenario_rule(merged, i));
        if (json_equal(match, other))
            scenario_set_number(scenario_rule(merged, i), "times", 0);
        json_decref(other);
    }
    json_decref(match);
    if (!shrinker_attempt(shrinker, without))
        return shrinker_attempt(shrinker, merged);
    json_decref(merged);
    return true;
}

/* A step's firings vanish, or go to the step after it, or are let pass. */
static bool drop_step(struct shrinker *shrinker, size_t rule, size_t step)
{
    enum { VANISH, PASS, REPEAT, WAYS };
    for (int way = VANISH; way < WAYS; way++) {
        struct shrinking draft = draft_of(shrinker, rule, step);
        uint64_t firings = greatest(scenario_number(draft.step, "count"), 1);
        uint64_t times = scenario_number(draft.rule, "times");
        json_array_remove(scenario_steps(draft.rule), step);
        if (way != REPEAT && times > firings)
            scenario_set_number(draft.rule, "times", times - firings);
        if (way == PASS && step == 0)
            scenario_set_number(draft.rule, "skip", scenario_number(draft.rule, "skip") + firings);
        if (shrinker_attempt(shrinker, draft.scenario))
            return true;
    }
    return false;
}

static bool drop_steps(struct shrinker *shrinker, size_t rule)
{
    size_t count = json_array_size(scenario_steps(scenario_rule(shrinker->scenario, rule)));
    for (size_t step = 0; count > 1 && step < count; step++)
        if (drop_step(shrinker, rule, step))
            return true;
    return false;
}

static bool lower_number(struct shrinker *shrinker, size_t rule, const char *key, uint64_t minimum,
                         uint64_t present)
{
    for (size_t i = 0; i < sizeof small_numbers / sizeof *small_numbers; i++) {
        if (small_numbers[i] < minimum || small_numbers[i] >= present)
            continue;
        struct shrinking draft = draft_of(shrinker, rule, 0);
        scenario_set_number(draft.rule, key, small_numbers[i]);
        if (shrinker_attempt(shrinker, draft.scenario))
            return true;
    }
    return false;
}

static bool simplify_timing(struct shrinker *shrinker, size_t index)
{
    const json_t *rule = scenario_rule(shrinker->scenario, index);
    for (size_t i = 0; i < rules_key_count; i++) {
        const char *key = rules_keys[i].name;
        if (rules_keys[i].group != GROUP_WHEN || rules_keys[i].type == TYPE_INTEGER ||
            !json_object_get(rule, key))
            continue;
        struct shrinking draft = draft_of(shrinker, index, 0);
        json_object_del(draft.rule, key);
        if (shrinker_attempt(shrinker, draft.scenario))
            return true;
    }
    uint64_t times = scenario_number(rule, "times");
    return lower_number(shrinker, index, "times", 1, times ? times : NEVER) ||
           lower_number(shrinker, index, "skip", 0, scenario_number(rule, "skip"));
}

static bool simplify_key(struct shrinker *shrinker, size_t rule, size_t step, const char *key)
{
    const json_t *steps = scenario_steps(scenario_rule(shrinker->scenario, rule));
    const json_t *value = json_object_get(json_array_get(steps, step), key);
    if (!value)
        return false;
    json_t *rungs = ladder_rungs(key, value, NEVER);
    bool shrunk = false;
    /* A rule without its only key does nothing, and dropping the rule has been tried. */
    if (json_array_size(steps) > 1 || json_object_size(json_array_get(steps, step)) > 1) {
        struct shrinking draft = draft_of(shrinker, rule, step);
        json_object_del(draft.step, key);
        shrunk = shrinker_attempt(shrinker, draft.scenario);
    }
    for (size_t i = 0; !shrunk && i < json_array_size(rungs); i++) {
        struct shrinking draft = draft_of(shrinker, rule, step);
        json_object_set(draft.step, key, json_array_get(rungs, i));
        shrunk = shrinker_attempt(shrinker, draft.scenario);
    }
    json_decref(rungs);
    return shrunk;
}

static bool simplify_steps(struct shrinker *shrinker, size_t rule)
{
    size_t count = json_array_size(scenario_steps(scenario_rule(shrinker->scenario, rule)));
    for (size_t step = 0; step < count; step++)
        for (size_t i = 0; i < rules_key_count; i++)
            if (simplify_key(shrinker, rule, step, rules_keys[i].name))
                return true;
    return false;
}

/* The changes that take away most come first. */
bool shrink_rules(struct shrinker *shrinker)
{
    static bool (*const passes[])(struct shrinker *, size_t rule) = {
        drop_rule, drop_steps, simplify_timing, simplify_steps};
    if (shrinker_attempt(shrinker, shrink_to_fired(shrinker->scenario, shrinker->outcome)))
        return true;
    for (size_t pass = 0; pass < sizeof passes / sizeof *passes; pass++)
        for (size_t rule = 0; rule < scenario_rule_count(shrinker->scenario); rule++)
            if (workers_state(shrinker->reproducer->workers) == WORKERS_RUNNING &&
                passes[pass](shrinker, rule))
                return true;
    return false;
}
