#include "control/hunt/triage.h"

#include "control/hunt/shrink.h"
#include "control/util/memory.h"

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

/* A flaky finding is not settled: its next case gets a chance to confirm it. */
static struct finding *find_settled(const struct triage *triage, const json_t *scenario,
                                    struct failure failure)
{
    struct finding *finding = find(triage, scenario, failure);
    return finding && finding->standing != STANDING_FLAKY ? finding : NULL;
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
                                  const struct cause *cause)
{
    struct finding *finding = find_cause(triage, cause);
    if (!finding)
        return NULL;
    json_object_set_new(finding->also, scenario_fingerprint(scenario, cause->failure).text,
                        scenario_copy(scenario));
    if (is_ignored(triage, scenario, cause->failure))
        finding->standing = STANDING_IGNORED;
    return finding;
}

bool triage_needs_runs(const struct triage *triage, const json_t *scenario,
                       const struct outcome *outcome)
{
    if (!failure_is_real(outcome->failure))
        return false;
    json_t *fired = shrink_to_fired(scenario, outcome);
    struct cause cause = cause_of(fired, outcome, triage->usual_words);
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
    for (size_t i = 0; !found && i < triage->count; i++) {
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
        json_array_append_new(finding->triggers, scenario_copy(scenario));
}

static void confirm_and_shrink(const struct reproducer *reproducer, struct finding *finding)
{
    struct outcome *again = reproduce(reproducer, finding->scenario, finding->outcome->failure, 1);
    bool confirmed = again;
    free(again);
    if (!confirmed) {
        bool stopped = workers_state(reproducer->workers) != WORKERS_RUNNING;
        finding->standing = stopped ? STANDING_UNCONFIRMED : STANDING_FLAKY;
        return;
    }
    shrink(reproducer, &finding->scenario, &finding->outcome);
    finding->shrunk = workers_state(reproducer->workers) == WORKERS_RUNNING;
    /* The first run passed with no fault, so a failure with none comes and goes. */
    finding->standing =
        scenario_rule_count(finding->scenario) ? STANDING_CONFIRMED : STANDING_FLAKY;
}

static void finding_free(struct finding *finding)
{
    json_decref(finding->scenario);
    json_decref(finding->triggers);
    json_decref(finding->also);
    free(finding->outcome);
}

/* Takes over `fresh`. Returns its place, or NULL if it was merged into another. */
static struct finding *file_finding(struct triage *triage, struct finding *fresh,
                                    const json_t *scenario)
{
    struct finding *place = find(triage, fresh->scenario, fresh->outcome->failure);
    fresh->causes[1] = cause_of(fresh->scenario, fresh->outcome, triage->usual_words);
    if (!place && fresh->standing == STANDING_CONFIRMED)
        place = join_cause(triage, fresh->scenario, &fresh->causes[1]);
    if (place && (place->standing != STANDING_FLAKY || fresh->standing != STANDING_CONFIRMED)) {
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
    struct cause cause = cause_of(fired, outcome, triage->usual_words);
    struct finding *known =
        find_within(triage, fired, outcome->failure) ?: join_cause(triage, fired, &cause);
    json_decref(fired);
    if (known) {
        count_case(known, scenario);
        free(outcome);
        return NULL;
    }

    struct finding fresh = {
        .scenario = scenario_copy(scenario),
        .outcome = outcome,
        .first_case = number,
        .triggers = must(json_array()),
        .causes = {cause},
        .also = must(json_object()),
    };
    confirm_and_shrink(triage->reproducer, &fresh);
    struct finding *finding = file_finding(triage, &fresh, scenario);
    if (!finding)
        return NULL;
    if (is_ignored(triage, fresh.scenario, fresh.outcome->failure))
        finding->standing = STANDING_IGNORED;
    else if (triage->baseline)
        finding->comparison =
            baseline_compare(triage->reproducer, triage->baseline, finding->scenario);
    return finding;
}

void triage_free(struct triage *triage)
{
    for (size_t i = 0; i < triage->count; i++)
        finding_free(&triage->findings[i]);
    free(triage->findings);
}
