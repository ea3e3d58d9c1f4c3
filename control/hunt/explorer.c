#include "control/hunt/explorer.h"

#include "control/hunt/scenario.h"
#include "control/hunt/workload.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#define KEPT_ACTIONS_MAX 64
#define KEPT_MAX 1024
#define CHANGES_MAX 4

struct explorer explorer_open(uint64_t key, unsigned case_actions)
{
    return (struct explorer){
        .dice = {key, 0},
        .case_actions = case_actions,
        .traits = must(json_object()),
        .kept = must(json_array()),
        .toured = must(json_object()),
        .ground = must(json_array()),
        .avoid = must(json_object()),
        .pardons = must(json_object()),
        .counts = must(json_object()),
    };
}

void explorer_close(struct explorer *explorer)
{
    json_t *parts[] = {explorer->traits, explorer->kept,    explorer->toured, explorer->ground,
                       explorer->avoid,  explorer->pardons, explorer->counts};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        json_decref(parts[i]);
}

static json_t *draw_of(struct explorer *explorer, size_t count, const json_t *avoid)
{
    return must(json_pack("{sI sI so}", "draw", (json_int_t)count, "key",
                          (json_int_t)dice_below(&explorer->dice, INT64_MAX), "avoid",
                          json_copy((json_t *)avoid)));
}

json_t *explorer_tour(struct explorer *explorer)
{
    json_t *draw = draw_of(explorer, ACTIONS_MAX, explorer->toured);
    json_object_set_new(draw, "tour", json_true());
    return scenario_with_actions(NULL, json_pack("[o]", draw));
}

/* Drops, repeats, moves or varies a step, or puts one of another kept case in its place. */
static void change(struct explorer *explorer, json_t *actions, const json_t *avoid)
{
    enum { DROP, REPEAT, MOVE, CROSS, VARY, WAYS };
    struct dice *dice = &explorer->dice;
    size_t index = dice_below(dice, json_array_size(actions));
    uint64_t way = dice_below(dice, WAYS + 1);
    json_t *action = way == CROSS ? dice_item(dice, dice_item(dice, explorer->kept))
                                  : json_array_get(actions, index);
    if (!action || scenario_is_condition(action) || json_object_get(action, "draw"))
        return;
    json_t *added = way < VARY ? json_incref(action) : draw_of(explorer, 1, avoid);
    if (way >= VARY)
        json_object_set(added, "like", action);
    if (way == DROP || way == MOVE)
        json_array_remove(actions, index);
    if (way != DROP)
        json_array_insert(
            actions, way == MOVE ? json_array_size(actions) : index + !!json_array_size(actions),
            added);
    json_decref(added);
}

json_t *explorer_case(struct explorer *explorer)
{
    struct dice *dice = &explorer->dice;
    if (!explorer->case_actions)
        return scenario_empty();
    json_t *avoid = must(json_object());
    FOR_MEMBERS (place, always, explorer->avoid)
        if (json_is_true(always) || dice_one_in(dice, 2))
            json_object_set(avoid, place, always);
    json_t *parent = dice_one_in(dice, 2) ? dice_item(dice, explorer->kept) : NULL;
    json_t *actions = must(parent ? json_copy(parent) : json_array());
    for (uint64_t left = parent ? dice_below(dice, CHANGES_MAX + 1) : 0; left; left--)
        change(explorer, actions, avoid);
    size_t room =
        explorer->case_actions - least(json_array_size(actions), explorer->case_actions / 2);
    json_array_append_new(actions, draw_of(explorer, room, avoid));
    json_decref(avoid);
    return scenario_with_actions(NULL, actions);
}

static bool is_spoilt(const json_t *tale, size_t index)
{
    char key[24];
    snprintf(key, sizeof key, "%zu", index);
    return json_object_get(json_object_get(tale, "spoilt"), key);
}

/* The conditions, and the last `most` of the steps before `end`. */
static json_t *sound_actions(const json_t *tale, size_t end, size_t most)
{
    json_t *actions = must(json_array());
    FOR_ITEMS (action, json_object_get(tale, "actions"))
        if (scenario_is_condition(action) ||
            (action_index < end && end - action_index <= most && !is_spoilt(tale, action_index)))
            json_array_append(actions, action);
    return actions;
}

json_t *explorer_sound_actions(const json_t *tale)
{
    return sound_actions(tale, ACTIONS_MAX, ACTIONS_MAX);
}

bool explorer_learn_tour(struct explorer *explorer, const json_t *tale)
{
    json_t *actions = explorer_sound_actions(tale);
    FOR_ITEMS (action, actions)
        if (json_array_size(explorer->ground) < ACTIONS_MAX / 2)
            json_array_append(explorer->ground, action);
    json_decref(actions);
    size_t before = json_object_size(explorer->toured);
    json_object_update(explorer->toured, json_object_get(tale, "toured"));
    return tree_flag(tale, "is_cut_short") && json_object_size(explorer->toured) > before;
}

void explorer_learn(struct explorer *explorer, const json_t *tale, bool is_faulted)
{
    FOR_MEMBERS (group, counts, json_object_get(tale, "counts"))
        FOR_MEMBERS (name, count, counts)
            tree_count(tree_branch(explorer->counts, group), name, json_integer_value(count));
    json_object_update(explorer->avoid, json_object_get(tale, "avoid"));
    json_object_update(explorer->pardons, json_object_get(tale, "pardons"));
    json_int_t end = 0;
    FOR_MEMBERS (trait, after, is_faulted ? NULL : json_object_get(tale, "traits")) {
        if (!json_object_get(explorer->traits, trait) && json_integer_value(after) > end)
            end = json_integer_value(after);
        json_object_set_new(explorer->traits, trait, json_true());
    }
    if (!end)
        return;
    if (json_array_size(explorer->kept) == KEPT_MAX)
        json_array_remove(explorer->kept, dice_below(&explorer->dice, KEPT_MAX));
    json_array_append_new(explorer->kept, sound_actions(tale, (size_t)end, KEPT_ACTIONS_MAX));
}
