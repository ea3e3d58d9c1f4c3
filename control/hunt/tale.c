#include "control/hunt/tale.h"

#include "control/hunt/scrub.h"
#include "control/hunt/workload.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define OBJECTIONS_MAX 32
#define ACTIONS_WEIGHT_MAX (TRIAL_TALE_BYTES / 8)

json_t *tale_new(void)
{
    return must(json_pack("{s[] s[] s[]}", "actions", "steps", "objections"));
}

static json_t *part(const struct run *run, const char *name)
{
    return json_object_get(run->tale, name);
}

static json_int_t action_count(const struct run *run)
{
    return (json_int_t)json_array_size(part(run, "actions"));
}

/* Takes over the text, which may be any bytes and any number of lines. */
static json_t *shown(char *text)
{
    json_t *string = tree_take_text(text_printable(text));
    free(text);
    return string;
}

void tale_add_action(struct run *run, const json_t *action, char *words)
{
    run->tale_weight += json_weight(action);
    json_array_append(part(run, "actions"), (json_t *)action);
    json_array_append_new(part(run, "steps"), shown(words));
}

/* A failure's text goes into fingerprints and file formats, so it never holds a secret. */
static struct failure placed(const struct run *run, const char *oracle, const char *place)
{
    char *scrubbed =
        scrub_values(&(struct scrubber){run->trial->subject->secrets, .keeps_paths = true}, place);
    struct failure failure = failure_at(oracle, scrubbed);
    free(scrubbed);
    return failure;
}

static json_t *add_objection(struct run *run, struct failure failure)
{
    json_t *objection =
        must(json_pack("{ss sI}", "expect", failure.expect, "after", action_count(run)));
    json_array_append_new(part(run, "objections"), objection);
    return objection;
}

json_t *tale_object(struct run *run, const char *oracle, const char *place, char *detail)
{
    struct failure failure = placed(run, oracle, place);
    json_t *objection = NULL;
    if (workload_heeds(run->trial->subject, oracle) && !tale_find(run->tale, failure) &&
        (json_array_size(part(run, "objections")) < OBJECTIONS_MAX ||
         failure_matches(failure, run->trial->wanted))) {
        objection = add_objection(run, failure);
        json_object_set_new(
            objection, "detail",
            shown(scrub_text(&(struct scrubber){run->trial->subject->secrets, .keeps_paths = true},
                             detail)));
    }
    free(detail);
    return objection;
}

void tale_pardon(struct run *run, const char *oracle, const char *place)
{
    json_object_set_new(tree_branch(run->tale, "pardons"), placed(run, oracle, place).expect,
                        json_true());
}

void tale_note_trait(struct run *run, const char *place, const char *trait)
{
    char *key = text_printf("%s: %s", place, trait);
    json_t *traits = tree_branch(run->tale, "traits");
    if (!json_object_get(traits, key))
        json_object_set_new(traits, key, json_integer(action_count(run)));
    free(key);
}

void tale_count(struct run *run, const char *group, const char *name)
{
    tree_count(tree_branch(tree_branch(run->tale, "counts"), group), name, 1);
}

void tale_spoil(struct run *run)
{
    char *index = text_printf("%lld", action_count(run) - 1);
    json_object_set_new(tree_branch(run->tale, "spoilt"), index, json_true());
    free(index);
}

void tale_avoid(struct run *run, const char *place, bool always)
{
    tale_spoil(run);
    if (!run_has_fired(run))
        json_object_set_new(tree_branch(run->tale, "avoid"), place, json_boolean(always));
}

bool tale_is_over(struct run *run)
{
    return run->stopped || run->outcome->error[0] || run_has_lost_server(run) ||
           tale_find(run->tale, run->trial->wanted) || action_count(run) >= ACTIONS_MAX ||
           run->tale_weight > ACTIONS_WEIGHT_MAX;
}

/* Where the last action was, a server has died of it, as far as one run can tell. */
static void add_own_failure(struct run *run, struct failure failure)
{
    const json_t *last = part(run, "last");
    const char *place = json_string_value(json_object_get(last, "place"));
    bool is_placed = place && failure_is_of_server(failure);
    json_t *objection =
        add_objection(run, is_placed ? placed(run, failure.expect, place) : failure);
    json_object_set(objection, "curl", json_object_get(last, "curl"));
    if (is_placed)
        tale_avoid(run, place, false);
}

void tale_close(struct run *run)
{
    struct outcome *outcome = run->outcome;
    if (failure_is_real(outcome->failure))
        add_own_failure(run, outcome->failure);
    json_object_del(run->tale, "last");
    const json_t *objection =
        tale_find(run->tale, run->trial->wanted) ?: json_array_get(part(run, "objections"), 0);
    outcome->failure = objection ? tale_failure(objection) : failure_none();
    outcome->tale_bytes =
        json_dumpb(run->tale, outcome_tale(outcome), TRIAL_TALE_BYTES, JSON_COMPACT);
    if (outcome->tale_bytes - 1 >= TRIAL_TALE_BYTES)
        snprintf(outcome->error, sizeof outcome->error, "the record of a run cannot be kept");
}

json_t *tale_of(const struct outcome *outcome)
{
    return outcome->tale_bytes
               ? json_loadb(outcome_tale(outcome), outcome->tale_bytes, JSON_ALLOW_NUL, NULL)
               : NULL;
}

struct failure tale_failure(const json_t *objection)
{
    struct failure failure;
    snprintf(failure.expect, sizeof failure.expect, "%s", tree_text(objection, "expect"));
    return failure;
}

json_t *tale_find(const json_t *tale, struct failure failure)
{
    FOR_ITEMS (objection, json_object_get(tale, "objections"))
        if (failure_matches(tale_failure(objection), failure))
            return objection;
    return NULL;
}
