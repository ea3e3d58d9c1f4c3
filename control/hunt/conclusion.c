/* What a hunt says and writes at its end. */
#include "control/hunt/bundle.h"
#include "control/hunt/finding_file.h"
#include "control/hunt/report.h"
#include "control/hunt/state.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"

#include <inttypes.h>
#include <stdlib.h>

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
    size_t kept =
        (generator ? generator_kept_count(generator) : 0) + json_array_size(hunt->explorer.kept);
    return must(json_pack(
        "{ss sb ss ss s[ii] so sI sI sI sI sf so sI}", "version", SNAG_VERSION, "complete",
        hunt_is_running(hunt), "stopped_by", stopped_by(hunt), "seed", settings->seed, "shard",
        settings->shard + 1, settings->shards, "command", scenario_copy(settings->subject.command),
        "cases", (json_int_t)hunt->cases, "cases_without_fault",
        (json_int_t)hunt->cases_without_fault, "kept", (json_int_t)kept, "runs",
        (json_int_t)workers_runs(hunt->reproducer.workers), "duration_s",
        (double)duration_ms / 1000, "targets",
        generator ? targets_json(generator_targets(generator)) : json_array(), "untried_targets",
        (json_int_t)(generator ? generator_untried_count(generator) : 0)));
}

static void print_replay_commands(const struct hunt *hunt, const struct report *report)
{
    const char *headers = json_object_size(hunt->settings->subject.headers) ? "--header ... " : "";
    for (size_t i = 0; i < hunt->triage.count; i++) {
        const struct finding *finding = &hunt->triage.findings[i];
        char *name = text_printf("findings/%s.ini", finding->fingerprint.text);
        char *path = text_printf("%s/%s", hunt->settings->out, name);
        char *quoted = finding_file_quote(path);
        if (json_object_get(report->files, name))
            message("snag replay %s%s    # %s, %s", headers, quoted,
                    finding->outcome->failure.expect, standing_name(finding->standing));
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
    if (!hunt_is_running(hunt))
        message("the hunt is incomplete: stopped by %s", stopped_by(hunt));
    size_t untried = hunt->generator ? generator_untried_count(hunt->generator) : 0;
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
    if (hunt->cases_without_fault * 2 > hunt->cases - hunt->unfaulted_cases)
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

int hunt_conclude(struct hunt *hunt)
{
    const struct settings *settings = hunt->settings;
    json_t *facts = facts_of(hunt);
    if (workload_has_actions(&settings->subject)) {
        settings->subject.workload->conclude(&settings->subject, hunt->explorer.counts);
        json_object_set(facts, "workload", hunt->explorer.counts);
    }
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
