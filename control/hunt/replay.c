/* `snag replay`: one finding, run again. */
#include "control/hunt/evidence.h"
#include "control/hunt/finding_file.h"
#include "control/hunt/hunt.h"
#include "control/hunt/settings.h"
#include "control/hunt/tale.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/tree.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { REPLAY_FIXED, REPLAY_FAILS_AGAIN, REPLAY_FAILS_DIFFERENTLY };

static const char description[] =
    "Runs the command or the actions of a finding, under its faults, from the current folder.\n"
    "Exits with 1 if it fails again, 0 if it is fixed, and 2 if it fails differently or cannot\n"
    "be run.\n";

static void show_run(const struct finding_file *file, const struct outcome *outcome,
                     const json_t *secrets)
{
    struct scrubber scrubber = {.secrets = secrets, .keeps_paths = true};
    char *output = evidence_output(outcome, &scrubber);
    fputs(output, stderr);
    free(output);
    char *faults = evidence_faults(outcome, file->scenario, &scrubber);
    char *rest = NULL;
    for (char *line = strtok_r(faults, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        message("%s", line);
    free(faults);
    evidence_tell_story(outcome, &scrubber);
    for (size_t i = 0; i < scenario_rule_count(file->scenario); i++)
        if (!outcome->fired[i])
            message("rule %s took no effect in this run",
                    json_string_value(json_object_get(scenario_rule(file->scenario, i), "id")));
}

/* A run that passes without one of its steps shows no fix. */
static bool took_each_step(const struct outcome *outcome)
{
    json_t *tale = tale_of(outcome);
    bool took = true;
    FOR_MEMBERS (reason, count, tree_at(tale, "/counts/skipped")) {
        message("a step could not be taken: %s", reason);
        took = false;
    }
    json_decref(tale);
    return took;
}

static int judge(struct failure expected, struct failure seen, bool json)
{
    static const char *const results[] = {"fixed", "fails-again", "fails-differently"};
    int status = REPLAY_FAILS_DIFFERENTLY;
    if (failure_matches(seen, expected)) {
        status = REPLAY_FAILS_AGAIN;
        message("it fails again: %s", seen.expect);
    } else if (failure_is_real(seen)) {
        message("it fails differently: %s, where the finding has %s", seen.expect, expected.expect);
    } else {
        status = REPLAY_FIXED;
        message("it is fixed: the run passed, where the finding has %s", expected.expect);
    }
    json_t *result = json_pack("{ss ss ss}", "result", results[status], "expect", expected.expect,
                               "seen", seen.expect);
    if (json && json_dumpf(result, stdout, 0) == 0)
        putchar('\n');
    json_decref(result);
    return status;
}

static int replay(const struct finding_file *file, const json_t *secrets, bool json)
{
    struct workers *workers =
        workers_open(&(struct workers_options){.workers = 1, .deadline_ns = NEVER});
    if (!workers)
        return EXIT_USAGE;
    struct reproducer reproducer = {workers, &file->subject, "0"};
    struct trial trial = reproduce_trial(&reproducer, file->scenario);
    trial.wanted = file->failure;
    struct outcome *outcome = workers_run_one(workers, &trial, 0);
    int status = workers_state(workers) == WORKERS_INTERRUPTED ? 128 + SIGINT : EXIT_USAGE;
    if (outcome) {
        show_run(file, outcome, secrets);
        if (took_each_step(outcome) || failure_is_real(outcome->failure))
            status = judge(file->failure, outcome->failure, json);
    }
    free(outcome);
    workers_close(workers);
    return status;
}

int replay_command(int argc, char **argv)
{
    struct option_list values = {0};
    struct option_list headers = {0};
    const char *socket = NULL;
    bool json = false;
    const struct option_spec options[] = {
        {"secret", "VALUE", "what {{secret-1}} stands for; repeat for the next", .list = &values},
        {"header", "'NAME: VALUE'", "each --header of the hunt, in the same order",
         .list = &headers},
        {"json", NULL, "print the result to standard output", .flag = &json},
        {"socket", "PATH", "not used: the run has a private socket", .value = &socket},
        {0},
    };
    struct syntax syntax = {
        .name = "replay",
        .operands = "FINDING.ini",
        .description = description,
        .examples = "snag replay snag-findings/findings/FINGERPRINT.ini\n",
        .min_operands = 1,
        .max_operands = 1,
        .options = options,
    };
    const char *path = options_parse(&syntax, argc, argv)[0];
    json_t *secrets = settings_secrets(&values);
    free(values.items);

    struct finding_file file = {0};
    int status = EXIT_USAGE;
    if (secrets && finding_file_load(path, secrets, &headers, &file) &&
        settings_admit(&file.subject))
        status = replay(&file, secrets, json);
    finding_file_free(&file);
    free(headers.items);
    json_decref(secrets);
    return status;
}
