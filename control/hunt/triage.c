#include "control/hunt/triage.h"

#include "control/hunt/shrink.h"
#include "control/hunt/tale.h"
#include "control/hunt/workload.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#include <stdlib.h>
#include <string.h>

const char *standing_name(enum standing standing)
{
    static const char *const names[STANDINGS] = {"confirmed", "unconfirmed", "flaky", "ignored"};
    return names[standing];
}

size_t triage_count(const struct triage *triage, enum standing standing)
{
    size_t count = 0;
    for (size_t i = 0; i < triage->count; i++)
        count += triage->findings[i].standing == standing;
    return count;
}

size_t triage_failures(const struct triage *triage)
{
    return triage_count(triage, STANDING_CONFIRMED) + triage_count(triage, STANDING_UNCONFIRMED);
}

static struct finding *find(const struct triage *triage, const json_t *scenario,
                            struct failure failure)
{
    struct fingerprint fingerprint = scenario_fingerprint(scenario, failure);
    for (size_t i = 0; i < triage->count; i++)
        if (strcmp(triage->findings[i].fingerprint.text, fingerprint.text) == 0 ||
            json_object_get(triage->findings[i].also, fingerprint.text))
            return &triage->findings[i];
    return NULL;
}

/* A failure's place says so much that a case with all that it needs is taken to have it. */
static struct finding *find_way(const struct triage *triage, const json_t *scenario,
                                struct failure failure)
{
    json_t *present = scenario_triggers(scenario);
    struct finding *found = NULL;
    for (size_t i = 0; i < triage->count; i++)
        FOR_ITEMS (way, triage->findings[i].ways) {
            bool is_open = tree_lists(json_array_get(way, 0), failure.expect);
            FOR_MEMBERS (trigger, value, json_array_get(way, 1))
                is_open &= json_object_get(present, trigger) != NULL;
            found = found ?: is_open ? &triage->findings[i] : NULL;
        }
    json_decref(present);
    return found;
}

static void add_way(const struct triage *triage, struct finding *finding, const json_t *scenario,
                    struct failure failure)
{
    if (workload_has_actions(triage->reproducer->subject))
        json_array_append_new(finding->ways,
                              json_pack("[so]", failure.expect, scenario_triggers(scenario)));
}

/* A flaky finding is not settled: its next case gets a chance to confirm it. */
static struct finding *find_settled(const struct triage *triage, const json_t *scenario,
                                    struct failure failure)
{
    struct finding *finding =
        find_way(triage, scenario, failure) ?: find(triage, scenario, failure);
    return finding && finding->standing != STANDING_FLAKY ? finding : NULL;
}

bool triage_is_usual(const struct triage *triage, struct failure failure)
{
    return find_way(triage, NULL, failure) != NULL;
}

static struct finding *find_cause(const struct triage *triage, const struct cause *cause)
{
    for (struct finding *finding = triage->findings; finding < triage->findings + triage->count;
         finding++)
        if (finding->standing != STANDING_FLAKY && (cause_is_shared(cause, &finding->causes[0]) ||
                                                    cause_is_shared(cause, &finding->causes[1])))
            return finding;
    return NULL;
}

static bool is_ignored(const struct triage *triage, const json_t *scenario, struct failure failure)
{
    return json_object_get(triage->ignored, scenario_fingerprint(scenario, failure).text) ||
           json_object_get(triage->ignored, scenario_wide_fingerprint(scenario, failure).text);
}

/* To ignore one way to a cause is to ignore them all. */
static struct finding *join_cause(struct triage *triage, const json_t *scenario,
                                  struct failure failure, const struct cause *cause)
{
    struct finding *finding = find_cause(triage, cause);
    if (!finding)
        return NULL;
    json_object_set_new(
        finding->also, scenario_fingerprint(scenario, failure).text,
        json_pack("{sO ss}", "rules", scenario_rules(scenario), "expect", failure.expect));
    if (is_ignored(triage, scenario, failure))
        finding->standing = STANDING_IGNORED;
    return finding;
}

bool triage_needs_runs(const struct triage *triage, const json_t *scenario,
                       const struct outcome *outcome)
{
    if (!failure_is_real(outcome->failure))
        return false;
    json_t *fired = shrink_to_fired(scenario, outcome);
    struct cause cause = cause_of(triage->reproducer->subject, fired, outcome, triage->usual_words);
    bool needs = !find_settled(triage, fired, outcome->failure) && !find_cause(triage, &cause);
    json_decref(fired);
    return needs;
}

/* The rules of `scenario` that aim at one of the targets of `model`. */
static json_t *restrict_to(const json_t *scenario, const json_t *model)
{
    json_t *part = scenario_copy(scenario);
    for (size_t i = scenario_rule_count(scenario); i-- > 0;) {
        json_t *match = scenario_match_of(scenario_rule(scenario, i));
        bool shared = false;
        for (size_t j = 0; j < scenario_rule_count(model); j++) {
            json_t *other = scenario_match_of(scenario_rule(model, j));
            shared |= json_equal(match, other);
            json_decref(other);
        }
        if (!shared)
            json_array_remove(scenario_rules(part), i);
        json_decref(match);
    }
    return part;
}

/* Many cases hold a known finding among other faults. One run shows it, and saves shrinking. */
static struct finding *find_within(const struct triage *triage, const json_t *scenario,
                                   struct failure failure)
{
    struct finding *found = find_settled(triage, scenario, failure);
    for (size_t i = 0; !found && !scenario_actions(scenario) && i < triage->count; i++) {
        json_t *part = restrict_to(scenario, triage->findings[i].scenario);
        if (find_settled(triage, part, failure) == &triage->findings[i]) {
            struct outcome *outcome = reproduce(triage->reproducer, part, failure, 1);
            if (outcome || workers_state(triage->reproducer->workers) != WORKERS_RUNNING)
                found = &triage->findings[i];
            free(outcome);
        }
        json_decref(part);
    }
    return found;
}

static void count_case(struct finding *finding, const json_t *scenario)
{
    finding->cases++;
    if (json_array_size(finding->triggers) < TRIGGERS_MAX)
        json_array_append_new(finding->triggers, scenario_with_actions(scenario, NULL));
}

static void confirm_and_shrink(const struct reproducer *reproducer, struct finding *finding)
{
    struct outcome *again = reproduce(reproducer, finding->scenario, finding->outcome->failure, 1);
    if (!again) {
        bool stopped = workers_state(reproducer->workers) != WORKERS_RUNNING;
        finding->standing = stopped ? STANDING_UNCONFIRMED : STANDING_FLAKY;
        return;
    }
    free(finding->outcome);
    finding->outcome = again;
    shrink(reproducer, &finding->scenario, &finding->outcome);
    finding->shrunk = workers_state(reproducer->workers) == WORKERS_RUNNING;
    /* A command's first run passed with no fault, so a failure with none comes and goes. */
    finding->standing =
        scenario_rule_count(finding->scenario) || workload_has_actions(reproducer->subject)
            ? STANDING_CONFIRMED
            : STANDING_FLAKY;
}

static void finding_free(struct finding *finding)
{
    json_decref(finding->scenario);
    json_decref(finding->triggers);
    json_decref(finding->also);
    json_decref(finding->ways);
    free(finding->outcome);
}

/* Takes over `fresh`. Returns its place, or NULL if it was merged into another. */
static struct finding *file_finding(struct triage *triage, struct finding *fresh,
                                    const json_t *scenario)
{
    struct finding *place = find(triage, fresh->scenario, fresh->outcome->failure);
    fresh->causes[1] =
        cause_of(triage->reproducer->subject, fresh->scenario, fresh->outcome, triage->usual_words);
    cause_note_shrunk(&fresh->causes[1], fresh->scenario);
    if (!place && fresh->standing == STANDING_CONFIRMED)
        place = join_cause(triage, fresh->scenario, fresh->outcome->failure, &fresh->causes[1]);
    if (place && (place->standing != STANDING_FLAKY || fresh->standing != STANDING_CONFIRMED)) {
        json_array_extend(place->ways, fresh->ways);
        count_case(place, scenario);
        finding_free(fresh);
        return NULL;
    }
    fresh->fingerprint = scenario_fingerprint(fresh->scenario, fresh->outcome->failure);
    if (place) {
        fresh->cases = place->cases;
        finding_free(place);
    } else {
        triage->findings = must(reallocarray(triage->findings, triage->count + 1, sizeof *place));
        place = &triage->findings[triage->count++];
    }
    *place = *fresh;
    count_case(place, scenario);
    return place;
}

const struct finding *triage_case(struct triage *triage, uint64_t number, const json_t *scenario,
                                  struct outcome *outcome)
{
    json_t *fired = shrink_to_fired(scenario, outcome);
    struct cause cause = cause_of(triage->reproducer->subject, fired, outcome, triage->usual_words);
    struct finding *known = find_within(triage, fired, outcome->failure)
                                ?: join_cause(triage, fired, outcome->failure, &cause);
    json_decref(fired);
    if (known) {
        count_case(known, scenario);
        free(outcome);
        return NULL;
    }

    /* What fails without the faults too is no matter of theirs, and has cases of its own. */
    struct outcome *unfaulted =
        reproduce_without_faults(triage->reproducer, scenario, outcome->failure);
    if (unfaulted) {
        free(outcome);
        json_t *tale = tale_of(unfaulted);
        json_t *bare = scenario_with_actions(NULL, json_incref(json_object_get(tale, "actions")));
        const struct finding *finding = triage_case(triage, number, bare, unfaulted);
        json_decref(bare);
        json_decref(tale);
        return finding;
    }

    struct finding fresh = {
        .scenario = scenario_copy(scenario),
        .outcome = outcome,
        .first_case = number,
        .triggers = must(json_array()),
        .causes = {cause},
        .also = must(json_object()),
        .ways = must(json_array()),
    };
    struct failure first = outcome->failure;
    confirm_and_shrink(triage->reproducer, &fresh);
    if (fresh.standing == STANDING_CONFIRMED) {
        add_way(triage, &fresh, fresh.scenario, first);
        add_way(triage, &fresh, fresh.scenario, fresh.outcome->failure);
    }
    struct finding *finding = file_finding(triage, &fresh, scenario);
    if (!finding)
        return NULL;
    if (is_ignored(triage, fresh.scenario, fresh.outcome->failure))
        finding->standing = STANDING_IGNORED;
    else if (triage->baseline)
        finding->comparison = baseline_compare(triage->reproducer, triage->baseline, fresh.scenario,
                                               fresh.outcome->failure);
    return finding;
}

void triage_free(struct triage *triage)
{
    for (size_t i = 0; i < triage->count; i++)
        finding_free(&triage->findings[i]);
    free(triage->findings);
}
