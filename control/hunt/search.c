/* The rounds of cases. */
#include "control/hunt/evidence.h"
#include "control/hunt/finding_file.h"
#include "control/hunt/report.h"
#include "control/hunt/state.h"
#include "control/hunt/tale.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/tree.h"

#include <inttypes.h>
#include <stdlib.h>

#define RECORDS_MAX 100000

static void announce(struct hunt *hunt, const struct finding *finding)
{
    if (finding->standing == STANDING_IGNORED)
        return;
    struct scrubber scrubber = hunt->scrubber;
    json_t *document = finding_file_document(finding, &hunt->reproducer, &scrubber);
    char *words = scenario_words(document);
    const char *class = finding->comparison.class;
    char *hits = evidence_hits(finding->outcome, &scrubber);
    progress_hide(&hunt->progress);
    bool names_faults = *words || !workload_has_actions(hunt->reproducer.subject);
    message("case %" PRIu64 ", %s%s%s: %s%s%s", finding->first_case,
            standing_name(finding->standing), class ? ", " : "", class ? class : "",
            finding->outcome->failure.expect, names_faults ? " under " : "",
            names_faults && !*words ? "no fault" : words);
    if (*hits)
        message("  it hit %s", hits);
    evidence_tell_story(finding->outcome, &scrubber);
    free(hits);
    free(words);
    json_decref(document);
}

/* Takes over the outcome. */
static void take_failure(struct hunt *hunt, const json_t *scenario, struct outcome *outcome)
{
    hunt->progress.activity = "confirming and shrinking";
    const struct finding *finding = triage_case(&hunt->triage, hunt->cases, scenario, outcome);
    hunt->progress.findings = triage_failures(&hunt->triage);
    if (finding)
        announce(hunt, finding);
}

static void withdraw_pardoned(struct hunt *hunt)
{
    for (size_t i = 0; i < hunt->triage.count; i++) {
        struct finding *finding = &hunt->triage.findings[i];
        if (finding->standing == STANDING_IGNORED ||
            !json_object_get(hunt->explorer.pardons, finding->outcome->failure.expect))
            continue;
        finding->standing = STANDING_IGNORED;
        progress_hide(&hunt->progress);
        message("case %" PRIu64 " disproves %s, which now counts as ignored", hunt->cases,
                finding->outcome->failure.expect);
    }
}

/* Each objection is a failure of its own, of the actions that came before it. */
static void take_tale(struct hunt *hunt, const json_t *scenario, const struct outcome *outcome,
                      const json_t *tale)
{
    bool is_faulted = scenario_rule_count(scenario);
    explorer_learn(&hunt->explorer, tale, is_faulted);
    withdraw_pardoned(hunt);
    struct failure unusual = failure_none();
    FOR_ITEMS (objection, json_object_get(tale, "objections")) {
        if (json_object_get(hunt->explorer.pardons, tree_text(objection, "expect")))
            continue;
        json_t *actions = must(json_array());
        for (size_t i = 0; i < scenario_number(objection, "after"); i++)
            json_array_append(actions, json_array_get(json_object_get(tale, "actions"), i));
        json_t *part = scenario_with_actions(scenario, actions);
        struct outcome *own = outcome_copy(outcome);
        own->failure = tale_failure(objection);
        take_failure(hunt, part, own);
        json_decref(part);
        if (is_faulted && !triage_is_usual(&hunt->triage, tale_failure(objection)))
            unusual = tale_failure(objection);
    }
    json_t *sound = is_faulted ? json_incref((json_t *)scenario)
                               : scenario_with_actions(scenario, explorer_sound_actions(tale));
    if (hunt->generator)
        generator_learn(hunt->generator, sound, outcome, unusual);
    json_decref(sound);
}

void hunt_take_case(struct hunt *hunt, const json_t *scenario, struct outcome *outcome)
{
    hunt->progress.cases = ++hunt->cases;
    bool fired = false;
    for (size_t i = 0; i < scenario_rule_count(scenario); i++)
        fired |= outcome->fired[i];
    hunt->unfaulted_cases += !scenario_rule_count(scenario);
    hunt->cases_without_fault += scenario_rule_count(scenario) && !fired;
    hunt->slow_cases += outcome->was_moving;
    if (hunt->cases <= RECORDS_MAX)
        json_array_append_new(hunt->records,
                              report_case(hunt->cases, scenario, outcome, hunt->scrubber));
    json_t *tale = tale_of(outcome);
    if (tale)
        take_tale(hunt, scenario, outcome, tale);
    else if (hunt->generator)
        generator_learn(hunt->generator, scenario, outcome, outcome->failure);
    if (!tale && failure_is_real(outcome->failure))
        take_failure(hunt, scenario, outcome);
    else
        free(outcome);
    json_decref(tale);
}

struct trial_batch {
    struct hunt *hunt;
    const json_t *round;
    size_t first;
    size_t arrived;
};

/* A new failure is dealt with at once, so that a hunt which is cut short has it shrunk. */
static bool needs_triage(size_t index, const struct outcome *outcome, void *context)
{
    struct trial_batch *batch = context;
    batch->hunt->progress.cases = batch->hunt->cases + ++batch->arrived;
    return triage_needs_runs(&batch->hunt->triage,
                             json_array_get(batch->round, batch->first + index), outcome);
}

static void run_round(struct hunt *hunt, const json_t *round)
{
    size_t count = least(json_array_size(round), hunt->settings->cases - hunt->cases);
    struct trial trials[ROUND_CASES];
    struct outcome *outcomes[ROUND_CASES];
    for (size_t i = 0; i < count; i++)
        trials[i] = reproduce_trial(&hunt->reproducer, json_array_get(round, i));
    for (size_t next = 0; next < count && hunt_is_running(hunt);) {
        hunt->progress.activity = "searching";
        struct trial_batch batch = {.hunt = hunt, .round = round, .first = next};
        size_t done = workers_run(hunt->reproducer.workers, trials + next, count - next, outcomes,
                                  needs_triage, &batch);
        for (size_t i = 0; i < done; i++)
            hunt_take_case(hunt, json_array_get(round, next++), outcomes[i]);
    }
}

/* Up to `pairs` cases with no rule, each after one that waits, if any does. */
static json_t *mixed_round(struct hunt *hunt, json_t *waiting, size_t pairs)
{
    json_t *round = must(json_array());
    for (size_t i = 0; i < pairs; i++) {
        if (json_array_append(round, json_array_get(waiting, 0)) == 0)
            json_array_remove(waiting, 0);
        json_array_append_new(round, explorer_case(&hunt->explorer));
    }
    return round;
}

/* The explorer's first rounds are small, so that it soon learns what to avoid. */
void hunt_search(struct hunt *hunt)
{
    const struct settings *settings = hunt->settings;
    bool explores = workload_has_actions(&settings->subject) || settings->catalog.is_empty;
    json_t *waiting = must(json_array());
    FOR_ITEMS (scenario, settings->corpus)
        if (!scenario_rule_count(scenario))
            json_array_append(waiting, scenario);
    for (size_t pairs = 1;
         hunt->cases < settings->cases && !hunt->exhausted && hunt_is_running(hunt);
         pairs = least(2 * pairs, ROUND_CASES / 2)) {
        json_t *faulted = hunt->generator && json_array_size(waiting) < pairs
                              ? generator_round(hunt->generator)
                              : NULL;
        json_array_extend(waiting, faulted);
        json_t *round = explores ? mixed_round(hunt, waiting, pairs) : json_copy(waiting);
        if (!explores)
            json_array_clear(waiting);
        hunt->exhausted = !json_array_size(round);
        run_round(hunt, round);
        json_decref(round);
        json_decref(faulted);
    }
    json_decref(waiting);
    progress_hide(&hunt->progress);
}
