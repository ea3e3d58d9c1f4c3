/* The workload of --openapi. */
#include "control/hunt/files.h"
#include "control/hunt/requests/draws.h"
#include "control/hunt/requests/letter.h"
#include "control/hunt/scenario.h"
#include "control/hunt/smaller.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/openapi/mutators.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define COPY_NAME "openapi.json"
#define NAMED_OPERATIONS_MAX 5
#define REDUCTIONS_MAX 5000
#define STAND_INS 100

/* A trial has a process to itself, which ends with it. */
static struct {
    struct description *mutated;
    const char *focus;
} prepared;

static bool open_description(struct subject *subject)
{
    char *problem;
    subject->description = description_load(subject->asked.openapi, &problem);
    if (problem)
        message("%s", problem);
    free(problem);
    return subject->description != NULL;
}

static bool prepare(struct run *run)
{
    const struct subject *subject = run->trial->subject;
    if (!subject->asked.mutates_spec)
        return true;
    json_t *mutations = draws_mutations(subject->description, run->trial->actions, &prepared.focus);
    prepared.mutated = mutators_apply(subject->description, mutations);
    FOR_ITEMS (mutation, mutations) {
        tale_add_action(run, mutation, mutators_words(mutation));
        tale_count(run, "mutations", tree_text(mutation, "mutate"));
    }
    run->has_conditions = json_array_size(mutations);
    json_decref(mutations);
    if (!prepared.mutated) {
        snprintf(run->outcome->error, sizeof run->outcome->error,
                 "a mutation has no place in %s any more", subject->asked.openapi);
        return false;
    }
    char *text = json_text_write(prepared.mutated->root, JSON_COMPACT);
    char *path = text_printf("%s/" COPY_NAME, run->bench->folder);
    bool is_written = files_write(run->bench->folder, COPY_NAME, text, strlen(text));
    if (!is_written)
        snprintf(run->outcome->error, sizeof run->outcome->error, "cannot write %s: %m", path);
    setenv("SNAG_OPENAPI", path, true);
    free(path);
    free(text);
    return is_written;
}

static bool perform(struct run *run)
{
    struct exchanges exchanges =
        exchanges_open(run, prepared.mutated ?: run->trial->subject->description);
    FOR_ITEMS (action, run->trial->actions) {
        if (exchanges.is_stuck || tale_is_over(run))
            break;
        if (json_object_get(action, "draw"))
            draws_send(&exchanges, action, prepared.focus);
        else if (!scenario_is_condition(action))
            exchanges_send(&exchanges, action);
    }
    exchanges_close(&exchanges);
    run->foreground.ended = true;
    return true;
}

static bool conforms(const struct description *description, const json_t *request)
{
    return delivery_of(request) != DELIVERIES && !request_flaw(description, request);
}

static void add_stand_ins(const struct description *description, const json_t *request,
                          json_t *actions)
{
    const struct operation *operation =
        description_find(description, tree_text(request, "request"));
    struct dice dice = {0};
    for (int i = 0; operation && i < STAND_INS && json_array_size(actions) < ACTIONS_MAX / 2; i++) {
        json_t *other = request_draw(description, operation, &dice, !i, &(const char *){0});
        json_object_set(other, "delivery", json_object_get(request, "delivery"));
        json_array_append_new(actions, other);
    }
}

/* A request that needed the mutation to conform gives way to others of its operation, one of which
 * may fail as well. */
static json_t *without_mutation(const struct subject *subject, const json_t *actions, size_t index)
{
    json_t *rest = json_copy((json_t *)actions);
    json_array_remove(rest, index);
    struct description *description = mutators_apply(subject->description, rest);
    json_t *result = description ? must(json_array()) : NULL;
    FOR_ITEMS (action, description ? rest : NULL)
        if (scenario_is_condition(action) || conforms(description, action))
            json_array_append(result, action);
        else
            add_stand_ins(description, action, result);
    json_decref(rest);
    description_close(description);
    return result;
}

static json_t *next_smaller(const struct description *description, const json_t *request,
                            size_t *way)
{
    for (json_t *smaller; *way < REDUCTIONS_MAX && (smaller = smaller_value(request, *way));
         ++*way) {
        if (conforms(description, smaller))
            return smaller;
        json_decref(smaller);
    }
    return NULL;
}

/* Where no value matters, one run shows that. */
static json_t *smallest(const struct description *description, const json_t *request)
{
    json_t *small = json_copy((json_t *)request);
    json_object_del(small, "delivery");
    size_t way = 0;
    for (json_t *smaller; (smaller = next_smaller(description, small, &way)); small = smaller)
        json_decref(small);
    json_object_set(small, "delivery", json_object_get(request, "delivery"));
    return small;
}

static json_t *simplify(const struct subject *subject, const json_t *actions, size_t index,
                        size_t *way)
{
    const json_t *action = json_array_get(actions, index);
    if (scenario_is_condition(action))
        return *way ? NULL : without_mutation(subject, actions, index);
    struct description *mutated = scenario_is_condition(json_array_get(actions, 0))
                                      ? mutators_apply(subject->description, actions)
                                      : NULL;
    const struct description *description = mutated ?: subject->description;
    size_t own_way = *way - 1;
    json_t *smaller =
        *way ? next_smaller(description, action, &own_way) : smallest(description, action);
    *way = own_way + 1;
    description_close(mutated);
    json_t *result = smaller ? json_copy((json_t *)actions) : NULL;
    json_array_set_new(result, index, smaller);
    return result;
}

static json_int_t sum_of(const json_t *counts)
{
    json_int_t sum = 0;
    FOR_MEMBERS (name, count, counts)
        sum += json_integer_value(count);
    return sum;
}

/* The names of the operations that `counts` lacks and `among` has, if that is not NULL. */
static json_t *name_missing(const struct description *description, const json_t *counts,
                            const json_t *among, const char *what)
{
    json_t *names = must(json_array());
    struct writer text;
    FILE *out = writer_open(&text);
    for (size_t i = 0; i < description->operation_count; i++) {
        const char *name = description->operations[i].name;
        if (json_object_get(counts, name) || (among && !json_object_get(among, name)))
            continue;
        if (json_array_size(names) <= NAMED_OPERATIONS_MAX)
            fprintf(out, "%s%s", json_array_size(names) ? ", " : "",
                    json_array_size(names) < NAMED_OPERATIONS_MAX ? name : "...");
        json_array_append_new(names, json_string(name));
    }
    if (*writer_close(&text))
        message("%zu of them %s: %s", json_array_size(names), what, text.text);
    free(text.text);
    return names;
}

static void conclude(const struct subject *subject, json_t *counts)
{
    const struct description *description = subject->description;
    const json_t *sent = tree_branch(counts, "sent");
    const json_t *statuses = json_object_get(counts, "statuses");
    double share = (double)json_object_size(sent) / (double)description->operation_count;
    message("%lld requests covered %zu of %zu operations (%d%%)", sum_of(sent),
            json_object_size(sent), description->operation_count, (int)(100 * share));
    json_t *uncovered = name_missing(description, sent, NULL, "had no request");
    json_t *unaccepted = name_missing(description, json_object_get(counts, "accepted"), sent,
                                      "never gave a status below 400");
    if (2 * (scenario_number(statuses, "401") + scenario_number(statuses, "403")) >
        (uint64_t)sum_of(statuses))
        message("most answers were 401 or 403; give the credentials with --header");
    FOR_MEMBERS (reason, count, tree_branch(counts, "skipped"))
        message("skipped %lld time%s: %s", json_integer_value(count),
                json_integer_value(count) == 1 ? "" : "s", reason);
    json_int_t declined = sum_of(json_object_get(counts, "descriptions"));
    if (declined)
        message("the server declined %lld of the mutated descriptions", declined);
    json_object_update_new(counts,
                           json_pack("{sI sI sI sf so so}", "requests", sum_of(sent), "operations",
                                     (json_int_t)description->operation_count, "covered",
                                     (json_int_t)json_object_size(sent), "coverage", share,
                                     "uncovered", uncovered, "never_accepted", unaccepted));
}

const struct workload request_workload = {
    .oracles = REQUEST_ORACLES,
    .case_actions = 48,
    .unfaulted_case_actions = ACTIONS_MAX,
    .places_are_routes = true,
    .open = open_description,
    .prepare = prepare,
    .perform = perform,
    .simplify = simplify,
    .conclude = conclude,
};
