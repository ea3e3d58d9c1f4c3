/* The runs without faults, which show that a hunt can go ahead, and what it can aim at. */
#include "control/hunt/evidence.h"
#include "control/hunt/state.h"
#include "control/hunt/tale.h"
#include "control/util/message.h"
#include "control/util/tree.h"

#include <stdlib.h>

/* What actions bring about is a finding. A server that never gets to the first is not. */
static bool is_unable(const struct hunt *hunt, const struct outcome *outcome)
{
    return failure_is_real(outcome->failure) &&
           (!workload_has_actions(hunt->reproducer.subject) || !*failure_place(&outcome->failure));
}

/* The outcome of a run without faults, or NULL if it did not pass. Takes over the scenario. `name`
 * is for messages. */
static struct outcome *run_clean(struct hunt *hunt, json_t *scenario, const struct subject *subject,
                                 unsigned worker, const char *name)
{
    struct trial trial = reproduce_trial(&hunt->reproducer, scenario);
    trial.subject = subject;
    trial.wait_for_closes = true;
    struct outcome *outcome = workers_run_one(hunt->reproducer.workers, &trial, worker);
    json_decref(scenario);
    progress_hide(&hunt->progress);
    if (!outcome || !is_unable(hunt, outcome))
        return outcome;

    struct scrubber scrubber = hunt->scrubber;
    char *output = evidence_output(outcome, &scrubber);
    fputs(output, stderr);
    free(output);
    message("%s has no faults and must pass, but it failed: %s", name, outcome->failure.expect);
    if (failure_equal(outcome->failure, failure_by_hang(true)))
        message("the server did not listen within --case-time%s",
                !workload_has_actions(subject) ? ""
                : *subject->base.host          ? " on the port of --base-url"
                                               : " on a TCP port");
    else if (failure_equal(outcome->failure, failure_by_hang(false)))
        message("if it only needs longer, raise --case-time");
    free(outcome);
    return NULL;
}

static json_t *ground_of(const struct hunt *hunt)
{
    return scenario_with_actions(NULL, json_incref(hunt->explorer.ground));
}

/* A server with no dependency still has its requests to answer. */
static bool shows_traffic(const struct hunt *hunt, const struct outcome *outcome, const char *name)
{
    if (workload_has_actions(hunt->reproducer.subject) || hunt->settings->catalog.is_empty)
        return true;
    for (size_t i = 0; i < outcome->sighting_count; i++)
        if (outcome->sightings[i].event.type == EVENT_OPENED)
            return true;
    message("%s had no traffic: no process under snag accepted or dialled a connection", name);
    message("`snag doctor CMD` tells whether a program can be preloaded; if it starts one that "
            "cannot, use --relay");
    return false;
}

static bool open_generator(struct hunt *hunt, const struct outcome *clean)
{
    const struct settings *settings = hunt->settings;
    struct generator_options options = {
        .survey = &hunt->survey,
        .catalog = &settings->catalog,
        .corpus = settings->corpus,
        .actions = hunt->explorer.ground,
        .seed = settings->seed,
        .shard = settings->shard,
        .shards = settings->shards,
    };
    hunt->generator = generator_open(&options, clean);
    hunt->triage.usual_words = cause_last_words(clean);
    size_t count = generator_targets(hunt->generator)->count;
    if (generator_has_work(hunt->generator))
        message("hunting with seed %s: %zu target%s", settings->seed, count, plural(count));
    else if (workload_has_actions(&settings->subject))
        message("hunting with seed %s: the first run showed no traffic for --faults to aim at",
                settings->seed);
    else if (count)
        message("none of --faults suits the traffic of the first run");
    else if (json_object_size(settings->filter.match))
        message("none of the traffic of the first run is within --match");
    else
        message("the first run had no TCP traffic; for Unix sockets, give --match 'unix=*'");
    if (clean->sighting_count == TRIAL_EVENTS_MAX)
        message("only the first %d events of a run are searched for targets", TRIAL_EVENTS_MAX);
    return generator_has_work(hunt->generator) || workload_has_actions(&settings->subject);
}

static bool baseline_passes(struct hunt *hunt)
{
    const char *name = "the first run of --baseline";
    struct outcome *outcome = run_clean(hunt, ground_of(hunt), &hunt->baseline, 0, name);
    bool passes = outcome && shows_traffic(hunt, outcome, name);
    free(outcome);
    return passes;
}

/* The second run is another worker's however many there are, so that a port which depends on
 * SNAG_WORKER never gets into a finding. */
static bool survey(struct hunt *hunt)
{
    const struct subject *subject = hunt->reproducer.subject;
    bool has_actions = workload_has_actions(subject);
    struct outcome *first = run_clean(hunt, ground_of(hunt), subject, 0, "the first run");
    struct outcome *second = NULL;
    if (first && shows_traffic(hunt, first, "the first run"))
        second =
            run_clean(hunt, ground_of(hunt), subject, 1, "the second run (with SNAG_WORKER=1)");
    if (second)
        survey_compare_ports(&hunt->survey, first, second);
    bool ready = second && (!hunt->settings->baseline || has_actions || baseline_passes(hunt)) &&
                 (hunt->settings->catalog.is_empty || open_generator(hunt, first));
    free(first);
    free(second);
    return ready;
}

/* A tour that a failure has ended is taken up again after it. */
static bool take_tours(struct hunt *hunt)
{
    for (bool goes_on = true; goes_on && hunt->cases < hunt->settings->cases;) {
        json_t *tour = explorer_tour(&hunt->explorer);
        struct outcome *outcome =
            run_clean(hunt, json_incref(tour), hunt->reproducer.subject, 0, "the first run");
        json_t *tale = outcome ? tale_of(outcome) : NULL;
        goes_on = explorer_learn_tour(&hunt->explorer, tale);
        if (outcome)
            hunt_take_case(hunt, tour, outcome);
        json_decref(tale);
        json_decref(tour);
        if (!outcome)
            return false;
    }
    return true;
}

bool hunt_prepare(struct hunt *hunt)
{
    const struct settings *settings = hunt->settings;
    bool has_actions = workload_has_actions(&settings->subject);
    bool is_alone = hunt_has_no_faults(hunt);
    if (is_alone)
        message("hunting with seed %s and no faults%s", settings->seed,
                settings->catalog.is_empty
                    ? ""
                    : ", since only a --server or a --service can have them");
    bool is_ready =
        !has_actions || ((!settings->baseline || baseline_passes(hunt)) && take_tours(hunt));
    if (is_ready && !is_alone && hunt->cases == settings->cases)
        message("hunting with seed %s: the tour took all of --cases, so no fault was tried",
                settings->seed);
    else if (is_ready && !(has_actions && is_alone))
        is_ready = survey(hunt);
    return is_ready || (hunt->cases && !hunt_is_running(hunt));
}
