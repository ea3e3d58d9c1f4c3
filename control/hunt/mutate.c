#include "control/hunt/mutate.h"

#include "control/hunt/ladder.h"
#include "control/hunt/scenario.h"
#include "core/base/choice.h"

#include <stdlib.h>
#include <string.h>

#define CHANGES_MAX 3

struct mutation {
    json_t *scenario;
    const struct targets *targets;
    const struct catalog *catalog;
    uint64_t key;
    uint64_t draws;
    /* The rule to change, and what it aims at: NULL for a rule from a corpus file. */
    size_t rule_index;
    json_t *rule;
    const struct target *target;
};

bool mutate_aims_at(const json_t *rule, const struct target *target)
{
    json_t *match = scenario_match_of(rule);
    const json_t *step = json_array_get(scenario_steps(rule), 0);
    bool dials = json_object_get(step, "connect") || json_object_get(step, "connect_delay");
    bool same = json_equal(match, target->match) && dials == (target->shape == SHAPE_DIAL);
    json_decref(match);
    return same;
}

static bool append_step(json_t *rule, const json_t *step)
{
    uint64_t times = scenario_number(rule, "times");
    if (json_array_size(scenario_steps(rule)) >= MUTATE_STEPS_MAX)
        return false;
    json_array_append_new(scenario_steps(rule), scenario_copy(step));
    scenario_set_number(rule, "times", times ? times + 1 : 0);
    return true;
}

static bool add_fault(json_t *scenario, const struct target *target, uint64_t skip,
                      const json_t *step)
{
    for (size_t i = 0; i < scenario_rule_count(scenario); i++) {
        json_t *rule = scenario_rule(scenario, i);
        uint64_t times = scenario_number(rule, "times");
        if (mutate_aims_at(rule, target) && times == json_array_size(scenario_steps(rule)) &&
            scenario_number(rule, "skip") + times == skip)
            return append_step(rule, step);
    }
    if (scenario_rule_count(scenario) >= MUTATE_RULES_MAX)
        return false;
    json_t *rule = scenario_copy(target->match);
    scenario_set_number(rule, "skip", skip);
    scenario_set_number(rule, "times", 1);
    json_object_set_new(rule, "steps", json_pack("[o]", scenario_copy(step)));
    json_array_append_new(scenario_rules(scenario), rule);
    return true;
}

json_t *mutate_add_fault(const json_t *scenario, const struct target *target, uint64_t skip,
                         const json_t *step)
{
    json_t *changed = scenario_copy(scenario);
    if (add_fault(changed, target, skip, step))
        return changed;
    json_decref(changed);
    return NULL;
}

json_t *mutate_persist(const json_t *scenario, const struct target *target)
{
    json_t *changed = scenario_copy(scenario);
    for (size_t i = 0; i < scenario_rule_count(changed); i++)
        if (mutate_aims_at(scenario_rule(changed, i), target))
            scenario_set_number(scenario_rule(changed, i), "times", 0);
    return changed;
}

static size_t draw(struct mutation *mutation, size_t bound)
{
    return choice_below(choice_mix(mutation->key, mutation->draws++), bound);
}

static json_t *draw_item(struct mutation *mutation, const json_t *array)
{
    return json_array_get(array, draw(mutation, json_array_size(array)));
}

static uint64_t draw_skip(struct mutation *mutation, const struct target *target)
{
    return target->skips[draw(mutation, target_occurrences(target))];
}

/* A new reference, or NULL if no fault suits the target. */
static json_t *draw_step(struct mutation *mutation, const struct target *target)
{
    if (!target)
        return NULL;
    json_t *steps = catalog_steps(mutation->catalog, target);
    json_t *step = json_incref(draw_item(mutation, steps));
    json_decref(steps);
    return step;
}

static void add_rule(struct mutation *mutation)
{
    const struct target *target =
        &mutation->targets->items[draw(mutation, mutation->targets->count)];
    json_t *step = draw_step(mutation, target);
    if (step)
        add_fault(mutation->scenario, target, draw_skip(mutation, target), step);
    json_decref(step);
}

static void drop_rule(struct mutation *mutation)
{
    json_array_remove(scenario_rules(mutation->scenario), mutation->rule_index);
}

static void swap_rule(struct mutation *mutation)
{
    drop_rule(mutation);
    add_rule(mutation);
}

static void add_step(struct mutation *mutation)
{
    json_t *step = draw_step(mutation, mutation->target);
    if (step)
        append_step(mutation->rule, step);
    json_decref(step);
}

static void drop_step(struct mutation *mutation)
{
    json_t *steps = scenario_steps(mutation->rule);
    uint64_t times = scenario_number(mutation->rule, "times");
    if (json_array_size(steps) < 2)
        return;
    json_array_remove(steps, draw(mutation, json_array_size(steps)));
    scenario_set_number(mutation->rule, "times", times > 1 ? times - 1 : times);
}

static void swap_step(struct mutation *mutation)
{
    json_t *steps = scenario_steps(mutation->rule);
    json_t *step = draw_step(mutation, mutation->target);
    if (step)
        json_array_set_new(steps, draw(mutation, json_array_size(steps)), step);
}

static void move_rule(struct mutation *mutation)
{
    scenario_set_number(mutation->rule, "skip",
                        mutation->target ? draw_skip(mutation, mutation->target)
                                         : draw(mutation, 4));
}

static void prolong_rule(struct mutation *mutation)
{
    static const uint64_t extra_times[] = {1, 2, 4};
    size_t choice = draw(mutation, 4);
    uint64_t steps = json_array_size(scenario_steps(mutation->rule));
    scenario_set_number(mutation->rule, "times", choice < 3 ? steps + extra_times[choice] : 0);
}

/* Any offset within a stream may be the one that splits a message. */
static json_t *draw_offset(struct mutation *mutation, const json_t *step)
{
    bool up = json_object_get(step, "stream");
    char *size = rules_format_size(draw(mutation, mutation->target->bytes[up ? UP : DOWN]));
    json_t *offset = json_string(size);
    free(size);
    return offset;
}

static void push_value(struct mutation *mutation)
{
    json_t *step = draw_item(mutation, scenario_steps(mutation->rule));
    const struct target *target = mutation->target;
    if (target && target->shape == SHAPE_STREAM && !target->is_framed &&
        json_object_get(step, "cut") && draw(mutation, 4)) {
        json_object_set_new(step, "cut_after", draw_offset(mutation, step));
        return;
    }
    uint64_t longest_ns =
        catalog_longest_delay_ns(mutation->catalog, target ? target : &(struct target){0});
    for (void *at = json_object_iter(step); at; at = json_object_iter_next(step, at)) {
        /* A slow rate is a hang in disguise when the size of the transfer is not known. */
        if (strcmp(json_object_iter_key(at), "bandwidth") == 0)
            continue;
        /* And a cut past its end, or a rare loss, is no fault at all. */
        if (strcmp(json_object_iter_key(at), "loss") == 0 ||
            (target && strcmp(json_object_iter_key(at), "cut_after") == 0 &&
             json_object_iter_set_new(step, at, json_string(draw(mutation, 2) ? "0B" : "2B")) == 0))
            continue;
        json_t *rungs = ladder_rungs(json_object_iter_key(at), NULL, longest_ns);
        size_t count = json_array_size(rungs);
        size_t places[] = {0, count - 1, draw(mutation, count)};
        if (count)
            json_object_iter_set(step, at, json_array_get(rungs, places[draw(mutation, 3)]));
        json_decref(rungs);
    }
}

static void (*const changes[])(struct mutation *) = {
    add_rule,  add_rule,  add_rule,  drop_rule,    swap_rule,  add_step,
    drop_step, swap_step, move_rule, prolong_rule, push_value, push_value,
};

static void choose_rule(struct mutation *mutation)
{
    mutation->rule_index = draw(mutation, scenario_rule_count(mutation->scenario));
    mutation->rule = scenario_rule(mutation->scenario, mutation->rule_index);
    mutation->target = NULL;
    for (size_t i = 0; !mutation->target && i < mutation->targets->count; i++)
        if (mutate_aims_at(mutation->rule, &mutation->targets->items[i]))
            mutation->target = &mutation->targets->items[i];
}

json_t *mutate_randomly(const json_t *scenario, const struct targets *targets,
                        const struct catalog *catalog, uint64_t key)
{
    struct mutation mutation = {
        .scenario = scenario_copy(scenario), .targets = targets, .catalog = catalog, .key = key};
    for (size_t left = 1 + draw(&mutation, CHANGES_MAX); left; left--) {
        if (!scenario_rule_count(mutation.scenario)) {
            add_rule(&mutation);
            continue;
        }
        choose_rule(&mutation);
        changes[draw(&mutation, sizeof changes / sizeof *changes)](&mutation);
    }
    return mutation.scenario;
}
