#include "control/hunt/requests/draws.h"

#include "control/hunt/requests/letter.h"
#include "control/hunt/scenario.h"
#include "control/hunt/tale.h"
#include "control/openapi/mutators.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#define MUTATIONS_MAX 3
#define OPERATION_TRIES 64
/* A delivery takes as long as hundreds of requests, so a long case has few. */
#define EAGER_REQUESTS 48
#define EAGER_DELIVERY_ODDS 8
#define DELIVERY_ODDS 200

static bool is_avoided(const json_t *draw, const struct operation *operation)
{
    return json_object_get(json_object_get(draw, "avoid"), operation->name) != NULL;
}

/* Or NULL. */
static const struct operation *draw_operation(const struct description *description,
                                              const json_t *draw, struct dice *dice)
{
    for (int try = 0; try < OPERATION_TRIES; try++) {
        const struct operation *operation =
            &description->operations[dice_below(dice, description->operation_count)];
        if (!is_avoided(draw, operation))
            return operation;
    }
    return NULL;
}

json_t *draws_mutations(const struct description *description, const json_t *actions,
                        const char **focus)
{
    json_t *mutations = must(json_array());
    FOR_ITEMS (action, actions)
        if (scenario_is_condition(action))
            json_array_append(mutations, action);
    const json_t *draw = json_array_get(actions, json_array_size(actions) - 1);
    if (json_array_size(mutations) || !json_object_get(draw, "draw") || tree_flag(draw, "tour"))
        return mutations;
    struct dice dice = {choice_mix(scenario_number(draw, "key"), 0), 0};
    size_t wanted = dice_one_in(&dice, 2) ? 1 : 1 + dice_below(&dice, MUTATIONS_MAX);
    const struct operation *operation = NULL;
    for (int try = 0; try < OPERATION_TRIES / 4 && json_array_size(mutations) < wanted; try++) {
        operation =
            json_array_size(mutations) ? operation : draw_operation(description, draw, &dice);
        if (!operation ||
            json_array_append_new(mutations, mutators_draw(description, operation, &dice)))
            continue;
        struct description *mutated = mutators_apply(description, mutations);
        if (mutated)
            *focus = operation->name;
        else
            json_array_remove(mutations, json_array_size(mutations) - 1);
        description_close(mutated);
    }
    return mutations;
}

/* Keeps about half of the other request, where the result conforms. */
static void blend(const struct description *description, json_t **request, const json_t *like,
                  struct dice *dice)
{
    json_t *blended = json_copy(*request);
    FOR_MEMBERS (name, value, like)
        if (dice_one_in(dice, 2))
            json_object_set(blended, name, value);
    bool conforms = !request_flaw(description, blended);
    json_decref(conforms ? *request : blended);
    *request = conforms ? blended : *request;
}

static void send_one(struct exchanges *exchanges, const struct operation *operation,
                     const json_t *draw, struct dice *dice, uint64_t delivery_odds)
{
    const char *why;
    bool is_plain = tree_flag(draw, "tour") || dice_one_in(dice, 16);
    json_t *request = request_draw(exchanges->description, operation, dice, is_plain, &why);
    if (!request) {
        tale_count(exchanges->run, "skipped", why);
        return;
    }
    if (json_object_get(draw, "like"))
        blend(exchanges->description, &request, json_object_get(draw, "like"), dice);
    enum delivery delivery = delivery_odds && dice_one_in(dice, delivery_odds)
                                 ? 1 + dice_below(dice, DELIVERIES - 1)
                                 : DELIVERY_WHOLE;
    if (delivery && (delivery != DELIVERY_RECHUNK || json_object_get(request, "body")))
        json_object_set_new(request, "delivery", json_string(deliveries[delivery].name));
    exchanges_send(exchanges, request);
    json_decref(request);
}

static bool may_go_on(struct exchanges *exchanges)
{
    return !exchanges->is_stuck && !tale_is_over(exchanges->run);
}

/* What makes things comes first, and what deletes them last. */
static void tour(struct exchanges *exchanges, const json_t *draw, struct dice *dice)
{
    const struct description *description = exchanges->description;
    json_t *tale = exchanges->run->tale;
    for (int rank = 0; rank < 3; rank++)
        for (const struct operation *operation = description->operations;
             operation < description->operations + description->operation_count; operation++) {
            if (rank != (strcmp(operation->method, "POST") != 0) +
                            (strcmp(operation->method, "DELETE") == 0) ||
                is_avoided(draw, operation))
                continue;
            if (!may_go_on(exchanges)) {
                json_object_set_new(tale, "is_cut_short", json_true());
                return;
            }
            json_object_set_new(tree_branch(tale, "toured"), operation->name, json_true());
            send_one(exchanges, operation, draw, dice, 0);
        }
}

void draws_send(struct exchanges *exchanges, const json_t *draw, const char *focus)
{
    const struct description *description = exchanges->description;
    struct dice dice = {choice_mix(scenario_number(draw, "key"), 1), 0};
    if (tree_flag(draw, "tour")) {
        tour(exchanges, draw, &dice);
        return;
    }
    const char *like = json_string_value(tree_at(draw, "/like/request"));
    for (size_t i = 0; i < scenario_number(draw, "draw") && may_go_on(exchanges); i++) {
        const struct operation *operation = like ? description_find(description, like)
                                            : focus && !dice_one_in(&dice, 4)
                                                ? description_find(description, focus)
                                                : draw_operation(description, draw, &dice);
        if (operation && !is_avoided(draw, operation))
            send_one(exchanges, operation, draw, &dice,
                     i < EAGER_REQUESTS ? EAGER_DELIVERY_ODDS : DELIVERY_ODDS);
    }
}
