/* `snag hunt`: the runs without faults, the rounds of cases, and the results. */
#include "control/hunt/hunt.h"

#include "control/hunt/bundle.h"
#include "control/hunt/evidence.h"
#include "control/hunt/finding_file.h"
#include "control/hunt/generator.h"
#include "control/hunt/progress.h"
#include "control/hunt/report.h"
#include "control/hunt/settings.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#define EXIT_INTERRUPTED (128 + SIGINT)
#define RECORDS_MAX 100000

struct hunt {
    const struct settings *settings;
    struct subject baseline;
    struct reproducer reproducer;
    struct scrubber scrubber;
    struct progress progress;
    struct survey survey;
    struct generator *generator; /* NULL until the runs without faults have passed */
    struct triage triage;
    uint64_t cases;
    uint64_t cases_without_fault;
    uint64_t slow_cases;
    json_t *records; /* of the first cases */
    bool exhausted;
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* The outcome of a run without faults, or NULL if it did not pass. `name` is for messages. */
static struct outcome *run_clean(struct hunt *hunt, const struct subject *subject, unsigned worker,
                                 const char *name)
{
    json_t *scenario = scenario_empty();
    struct trial trial = reproduce_trial(&hunt->reproducer, scenario);
    trial.subject = subject;
    trial.wait_for_closes = true;
    struct outcome *outcome = workers_run_one(hunt->reproducer.workers, &trial, worker);
    json_decref(scenario);
    progress_hide(&hunt->progress);
    if (!outcome || !failure_is_real(outcome->failure))
        return outcome;

    struct scrubber scrubber = hunt->scrubber;
    char *output = evidence_output(outcome, &scrubber);
    fputs(output, stderr);
    free(output);
    message("%s has no faults and must pass, but it failed: %s", name, outcome->failure.expect);
    if (failure_equal(outcome->failure, failure_by_hang(true)))
        message("the server did not listen within --case-time");
    else if (failure_equal(outcome->failure, failure_by_hang(false)))
        message("if it only needs longer, raise --case-time");
    free(outcome);
    return NULL;
}

static bool shows_traffic(const struct outcome *outcome, const char *name)
{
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
        .seed = settings->seed,
        .shard = settings->shard,
        .shards = settings->shards,
    };
    hunt->generator = generator_open(&options, clean);
    hunt->triage.usual_words = cause_last_words(clean);
    size_t count = generator_targets(hunt->generator)->count;
    if (generator_has_work(hunt->generator))
        message("hunting with seed %s: %zu target%s", settings->seed, count, plural(count));
    else if (count)
        message("none of --faults suits the traffic of the first run");
    else if (json_object_size(settings->filter.match))
        message("none of the traffic of the first run is within --match");
    else
        message("the first run had no TCP traffic; for Unix sockets, give --match 'unix=*'");
    if (clean->sighting_count == TRIAL_EVENTS_MAX)
        message("only the first %d events of a run are searched for targets", TRIAL_EVENTS_MAX);
    return generator_has_work(hunt->generator);
}

static bool baseline_passes(struct hunt *hunt)
{
    const char *name = "the first run of --baseline";
    struct outcome *outcome = run_clean(hunt, &hunt->baseline, 0, name);
    bool passes = outcome && shows_traffic(outcome, name);
    free(outcome);
    return passes;
}

/* The second run is another worker's however many there are, so that a port which depends on
 * SNAG_WORKER never gets into a finding. */
static bool prepare(struct hunt *hunt)
{
    struct outcome *first = run_clean(hunt, hunt->reproducer.subject, 0, "the first run");
    struct outcome *second = NULL;
    if (first && shows_traffic(first, "the first run"))
        second =
            run_clean(hunt, hunt->reproducer.subject, 1, "the second run (with SNAG_WORKER=1)");
    if (second)
        survey_compare_ports(&hunt->survey, first, second);
    bool ready = second && (!hunt->settings->baseline || baseline_passes(hunt)) &&
                 open_generator(hunt, first);
    free(first);
    free(second);
    return ready;
}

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
    message("case %" PRIu64 ", %s%s%s: %s under %s", finding->first_case,
            standing_name(finding->standing), class ? ", " : "", class ? class : "",
            finding->outcome->failure.expect, *words ? words : "no fault");
    if (*hits)
        message("  it hit %s", hits);
    free(hits);
    free(words);
    json_decref(document);
}

/* Takes over the outcome. */
static void take_case(struct hunt *hunt, const json_t *scenario, struct outcome *outcome)
{
    hunt->progress.cases = ++hunt->cases;
    bool fired = false;
    for (size_t i = 0; i < scenario_rule_count(scenario); i++)
        fired |= outcome->fired[i];
    hunt->cases_without_fault += !fired;
    hunt->slow_cases += outcome->was_moving;
    if (hunt->cases <= RECORDS_MAX)
        json_array_append_new(hunt->records,
                              report_case(hunt->cases, scenario, outcome, hunt->scrubber));
    generator_learn(hunt->generator, scenario, outcome);
    if (!failure_is_real(outcome->failure)) {
        free(outcome);
        return;
    }
    hunt->progress.activity = "confirming and shrinking";
    const struct finding *finding = triage_case(&hunt->triage, hunt->cases, scenario, outcome);
    hunt->progress.findings = triage_failures(&hunt->triage);
    if (finding)
        announce(hunt, finding);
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
    for (size_t next = 0;
         next < count && workers_state(hunt->reproducer.workers) == WORKERS_RUNNING;) {
        hunt->progress.activity = "searching";
        struct trial_batch batch = {.hunt = hunt, .round = round, .first = next};
        size_t done = workers_run(hunt->reproducer.workers, trials + next, count - next, outcomes,
                                  needs_triage, &batch);
        for (size_t i = 0; i < done; i++)
            take_case(hunt, json_array_get(round, next++), outcomes[i]);
    }
}

static void search(struct hunt *hunt)
{
    while (hunt->cases < hunt->settings->cases && !hunt->exhausted &&
           workers_state(hunt->reproducer.workers) == WORKERS_RUNNING) {
        json_t *round = generator_round(hunt->generator);
        hunt->exhausted = !json_array_size(round);
        run_round(hunt, round);
        json_decref(round);
    }
    progress_hide(&hunt->progress);
}

static const char *stopped_by(const struct hunt *hunt)
{
    switch (workers_state(hunt->reproducer.workers)) {
    case WORKERS_INTERRUPTED:
        return "interrupt";
    case WORKERS_OUT_OF_TIME:
        return "time";
    case WORKERS_BROKEN:
        return "error";
    default:
        return hunt->exhausted ? "exhaustion" : "cases";
    }
}

static json_t *facts_of(const struct hunt *hunt)
{
    const struct settings *settings = hunt->settings;
    const struct generator *generator = hunt->generator;
    uint64_t duration_ms = (clock_now_ns() - hunt->progress.started_ns) / NS_PER_MS;
    return must(json_pack(
        "{ss sb ss ss s[ii] so sI sI sI sI sf so sI}", "version", SNAG_VERSION, "complete",
        workers_state(hunt->reproducer.workers) == WORKERS_RUNNING, "stopped_by", stopped_by(hunt),
        "seed", settings->seed, "shard", settings->shard + 1, settings->shards, "command",
        scenario_copy(settings->subject.command), "cases", (json_int_t)hunt->cases,
        "cases_without_fault", (json_int_t)hunt->cases_without_fault, "kept",
        (json_int_t)(generator ? generator_kept_count(generator) : 0), "runs",
        (json_int_t)workers_runs(hunt->reproducer.workers), "duration_s",
        (double)duration_ms / 1000, "targets",
        generator ? targets_json(generator_targets(generator)) : json_array(), "untried_targets",
        (json_int_t)(generator ? generator_untried_count(generator) : 0)));
}

static void print_replay_commands(const struct hunt *hunt, const struct report *report)
{
    for (size_t i = 0; i < hunt->triage.count; i++) {
        const struct finding *finding = &hunt->triage.findings[i];
        char *name = text_printf("findings/%s.ini", finding->fingerprint.text);
        char *path = text_printf("%s/%s", hunt->settings->out, name);
        char *quoted = finding_file_quote(path);
        if (json_object_get(report->files, name))
            message("snag replay %s    # %s, %s", quoted, finding->outcome->failure.expect,
                    standing_name(finding->standing));
        free(quoted);
        free(path);
        free(name);
    }
}

static void print_conclusion(const struct hunt *hunt, const struct report *report)
{
    size_t findings = triage_failures(&hunt->triage);
    size_t flaky = triage_count(&hunt->triage, STANDING_FLAKY);
    message("%zu finding%s in %" PRIu64 " case%s (%zu flaky, %zu ignored)", findings,
            plural(findings), hunt->cases, plural(hunt->cases), flaky,
            triage_count(&hunt->triage, STANDING_IGNORED));
    if (workers_state(hunt->reproducer.workers) != WORKERS_RUNNING)
        message("the hunt is incomplete: stopped by %s", stopped_by(hunt));
    size_t untried = generator_untried_count(hunt->generator);
    if (untried)
        message("the hunt %s before it had tried each target once: %zu had no case, so it says "
                "nothing of %s",
                workers_state(hunt->reproducer.workers) == WORKERS_OUT_OF_TIME ? "ran out of time"
                                                                               : "stopped",
                untried, untried == 1 ? "that one" : "those");
    if (hunt->slow_cases)
        message("%" PRIu64 " case%s still moved bytes when time ran out, and had no verdict; a "
                "longer --case-time gives one",
                hunt->slow_cases, plural(hunt->slow_cases));
    if (hunt->cases && hunt->cases_without_fault * 2 > hunt->cases)
        message("in %" PRIu64 " of the cases no fault took effect; does the traffic change from "
                "run to run?",
                hunt->cases_without_fault);
    if (flaky && hunt->settings->workers > 1)
        message("workers that share a port or a file cause flaky cases; see SNAG_WORKER");
    if (hunt->generator && generator_targets(hunt->generator)->overflowed)
        message("only %d targets were aimed at; choose among them with --match", TARGETS_MAX);
    if (!json_object_get(report->files, "cases.jsonl"))
        message("some results were left out to stay within --out-limit; see summary.json");
}

static int conclude(struct hunt *hunt)
{
    const struct settings *settings = hunt->settings;
    json_t *facts = facts_of(hunt);
    struct report report = report_make(&hunt->triage, facts, hunt->records, &hunt->scrubber,
                                       settings->out_limit_bytes);
    json_decref(facts);
    print_conclusion(hunt, &report);
    bool written = bundle_write(settings->out, report.files, report.digest);
    if (written) {
        message("the results are in %s", settings->out);
        print_replay_commands(hunt, &report);
    }
    if (settings->json)
        fputs(json_string_value(json_object_get(report.files, "summary.json")), stdout);
    report_free(&report);

    enum workers_state state = workers_state(hunt->reproducer.workers);
    if (!written || state == WORKERS_BROKEN || triage_failures(&hunt->triage))
        return EXIT_FAILURE;
    return state == WORKERS_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_SUCCESS;
}

static int run_with_workers(struct hunt *hunt)
{
    if (prepare(hunt)) {
        search(hunt);
        return conclude(hunt);
    }
    enum workers_state state = workers_state(hunt->reproducer.workers);
    if (state == WORKERS_OUT_OF_TIME)
        message("--time ran out before the first case");
    return state == WORKERS_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_FAILURE;
}

static int run_hunt(const struct settings *settings)
{
    struct hunt *hunt = allocate(1, sizeof *hunt);
    hunt->settings = settings;
    hunt->records = must(json_array());
    hunt->progress = progress_start(settings->cases);
    hunt->scrubber = (struct scrubber){.secrets = settings->secrets, .headers = settings->headers};
    hunt->survey.filter = &settings->filter;
    hunt->survey.secrets = settings->secrets;
    hunt->triage = (struct triage){.reproducer = &hunt->reproducer, .ignored = settings->ignored};
    if (settings->baseline) {
        hunt->baseline = baseline_subject(&settings->subject, settings->baseline);
        hunt->triage.baseline = &hunt->baseline;
    }
    struct workers_options options = {
        .workers = settings->workers,
        .deadline_ns =
            settings->time_ns == NEVER ? NEVER : hunt->progress.started_ns + settings->time_ns,
        .on_tick = progress_tick,
        .context = &hunt->progress,
    };
    hunt->reproducer =
        (struct reproducer){workers_open(&options), &settings->subject, settings->seed};

    int status = hunt->reproducer.workers ? run_with_workers(hunt) : EXIT_FAILURE;
    if (hunt->reproducer.workers)
        workers_close(hunt->reproducer.workers);
    if (hunt->generator)
        generator_close(hunt->generator);
    triage_free(&hunt->triage);
    json_decref(hunt->records);
    subject_free(&hunt->baseline);
    free(hunt);
    return status;
}

int hunt_command(int argc, char **argv)
{
    struct settings settings;
    int status = EXIT_USAGE;
    if (settings_read(&settings, argc, argv) && bundle_may_write(settings.out))
        status = settings_admit(&settings.subject) ? run_hunt(&settings) : EXIT_FAILURE;
    settings_free(&settings);
    return status;
}
