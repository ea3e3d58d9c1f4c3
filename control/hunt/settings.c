#include "control/hunt/settings.h"

#include "control/hunt/finding_file.h"
#include "control/hunt/report.h"
#include "control/hunt/scenario.h"
#include "control/hunt/workers.h"
#include "control/hunt/workload.h"
#include "control/launcher/launcher.h"
#include "control/relay/enclose.h"
#include "control/tls/settings.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"
#include "control/util/tree.h"
#include "core/base/choice.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_CASES 200
#define CASES_MAX 1000000000
#define SHARDS_MAX 10000
#define RANDOM_SEED_BOUND 1000000000

struct typed {
    const char *seed, *cases, *time, *case_time, *workers, *shard;
    const char *match, *faults, *server, *out_limit, *socket;
    struct option_list corpus, oracles, secrets, ignored, headers;
    char **command;
};

static const char description[] =
    "Runs CMD again and again under different faults, and shrinks each failure to the fewest\n"
    "faults that cause it. CMD must pass without faults, and exit with 0 whenever it copes with\n"
    "one. With --openapi or --browse, snag makes the workload itself, and there is no CMD.\n"
    "Exits with 1 if there are findings.\n";

static const char examples[] =
    "snag hunt -- ./integration-tests\n"
    "snag hunt --cases 100 --case-time 5s --match 'path=/api/*' -- python3 client.py\n"
    "snag hunt --server './server --port $((8000 + SNAG_WORKER))' --workers 4 -- ./workload\n"
    "snag hunt --openapi api.yaml --server 'exec node server.js'\n"
    "snag hunt --browse / --server 'exec python3 app.py'\n"
    "snag replay snag-findings/findings/FINGERPRINT.ini\n";

static void read_words(struct settings *settings, struct typed *typed, int argc, char **argv)
{
    const struct option_spec options[] = {
        {"seed", "S", "the same seed gives the same cases (default: random)",
         .value = &typed->seed},
        {"cases", "N", "stop after N cases (default: 200, or no limit with --time)",
         .value = &typed->cases},
        {"time", "DURATION", "stop after this long, and keep what was found",
         .value = &typed->time},
        {"case-time", "DURATION", "a run that is silent after this is a hang (default: 30s)",
         .value = &typed->case_time},
        {"workers", "N", "run N cases at once, each with its SNAG_WORKER (default: 1)",
         .value = &typed->workers},
        {"shard", "K/N", "run the Kth of N parts of the hunt", .value = &typed->shard},
        {"match", "WORDS", "aim only at traffic with these match keys", .value = &typed->match},
        {"faults", "KINDS", "use only these kinds of fault, such as cut,status; or all, or none",
         .value = &typed->faults},
        {"corpus", "FILE", "run this rules file as a case, and mutate it; may repeat", 'c',
         .list = &typed->corpus},
        {"server", "CMD", "start this under the faults for each case; the last CMD is its workload",
         .value = &typed->server},
        WORKLOAD_OPTION_SPECS(&settings->subject.asked),
        {"header", "'NAME: VALUE'", "send this with their requests, and keep it secret; may repeat",
         .list = &typed->headers},
        {"relay", NULL, "carry the connections through the relay, instead of preloading",
         .flag = &settings->subject.is_relayed},
        {"force", NULL, "preload even a program that ignores it; what it starts may not",
         .flag = &settings->subject.is_forced},
        TLS_OPTION_SPECS(&settings->subject.tls),
        SERVICE_OPTION_SPECS(&settings->subject.services),
        {"oracle", "CMD", "a check that must pass after each case; may repeat",
         .list = &typed->oracles},
        {"baseline", "CMD", "class each finding by running it against this version too",
         .value = &settings->baseline},
        {"secret", "VALUE", "keep this out of the results; may repeat", .list = &typed->secrets},
        {"ignore", "FINGERPRINT", "a finding that is accepted; may repeat",
         .list = &typed->ignored},
        {"out", "DIR", "where the results go (default: snag-findings)", .value = &settings->out},
        {"out-limit", "SIZE", "the most that the results may take (default: 64MiB)",
         .value = &typed->out_limit},
        {"json", NULL, "print summary.json to standard output", .flag = &settings->json},
        {"socket", "PATH", "not used: each case has a private socket", .value = &typed->socket},
        {0},
    };
    struct syntax syntax = {
        .name = "hunt",
        .operands = "[-- CMD...]",
        .description = description,
        .examples = examples,
        .max_operands = OPERANDS_ANY,
        .runs_command = true,
        .options = options,
    };
    typed->command = options_parse(&syntax, argc, argv);
}

static bool refuse(const char *text)
{
    usage_error("%s", text);
    return false;
}

/* NULL after a usage error if the text could not stand in a finding. */
static json_t *finding_text(const char *name, const char *text, bool may_be_empty)
{
    json_t *string = json_string(text);
    if (!string)
        usage_error("%s is not UTF-8, which a finding cannot hold; move it into a script", name);
    else if (!may_be_empty && !text[strspn(text, " \t\n")])
        usage_error("%s is empty", name);
    else
        return string;
    json_decref(string);
    return NULL;
}

static bool read_subject(struct settings *settings, const struct typed *typed)
{
    struct subject *subject = &settings->subject;
    subject->command = must(json_array());
    subject->oracles = must(json_array());
    for (char **word = typed->command; *word; word++)
        if (json_array_append_new(subject->command,
                                  finding_text("CMD", *word, word != typed->command)) != 0)
            return false;
    for (size_t i = 0; i < typed->oracles.count; i++)
        if (json_array_append_new(subject->oracles,
                                  finding_text("--oracle", typed->oracles.items[i], false)) != 0)
            return false;
    char *problem = services_check(&subject->services, NULL);
    bool is_valid = !problem || refuse(problem);
    free(problem);
    if (!is_valid)
        return false;
    if (settings->baseline && !settings->baseline[strspn(settings->baseline, " \t\n")])
        return refuse("--baseline is empty");
    return !typed->server || (subject->server = finding_text("--server", typed->server, false));
}

static bool read_duration(const char *name, const char *text, uint64_t *duration_ns)
{
    struct rules_error error;
    if (!rules_parse_duration(name, text, duration_ns, &error))
        return refuse(error.text);
    if (!*duration_ns)
        usage_error("%s must be more than 0", name);
    return *duration_ns != 0;
}

static bool read_shard(struct settings *settings, const char *text)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return refuse("--shard takes K/N, such as 1/4 for the first of four parts");
    settings->shards = (unsigned)options_number("shard", slash + 1, 1, SHARDS_MAX);
    char *number = must(strndup(text, (size_t)(slash - text)));
    settings->shard = (unsigned)options_number("shard", number, 1, settings->shards) - 1;
    free(number);
    return true;
}

static bool read_limits(struct settings *settings, const struct typed *typed)
{
    settings->cases = typed->time ? NEVER : DEFAULT_CASES;
    if (typed->cases)
        settings->cases = options_number("cases", typed->cases, 1, CASES_MAX);
    settings->workers =
        typed->workers ? (unsigned)options_number("workers", typed->workers, 1, WORKERS_MAX) : 1;
    struct rules_error error;
    if (!rules_parse_size("--out-limit", typed->out_limit ? typed->out_limit : "64MiB",
                          &settings->out_limit_bytes, &error))
        return refuse(error.text);
    if (settings->out_limit_bytes < REPORT_MIN_BYTES)
        return refuse("--out-limit must be at least 64KiB");
    settings->time_ns = NEVER;
    return (!typed->time || read_duration("--time", typed->time, &settings->time_ns)) &&
           read_duration("--case-time", typed->case_time ? typed->case_time : "30s",
                         &settings->subject.case_time_ns) &&
           read_shard(settings, typed->shard ? typed->shard : "1/1");
}

static bool read_faults(struct settings *settings, const struct typed *typed)
{
    settings->catalog.case_time_ns = settings->subject.case_time_ns;
    char *problem = catalog_choose(&settings->catalog, typed->faults);
    if (problem) {
        refuse(problem);
        free(problem);
        return false;
    }
    struct rules_error error;
    return filter_open(&settings->filter, typed->match, &error) || refuse(error.text);
}

static bool read_corpus(struct settings *settings, const struct option_list *paths)
{
    settings->corpus = must(json_array());
    settings->headers = must(json_array());
    for (size_t i = 0; i < paths->count; i++) {
        struct rules_error error;
        json_t *document = rules_load_file(paths->items[i], &error);
        if (!document) {
            message("%s", error.text);
            return false;
        }
        bool is_empty = !scenario_rule_count(document) && !scenario_actions(document);
        if (is_empty)
            message("%s has no rules", paths->items[i]);
        if (is_empty ||
            !scrub_expand(settings->secrets, scenario_actions(document), paths->items[i]) ||
            !scrub_expand(settings->secrets, scenario_rules(document), paths->items[i])) {
            json_decref(document);
            return false;
        }
        json_array_extend(settings->headers, json_object_get(document, "redact_headers"));
        json_array_append_new(settings->corpus,
                              json_pack("{sOsO*sO*}", "rules", scenario_rules(document), "seed",
                                        json_object_get(document, "seed"), "action",
                                        scenario_actions(document)));
        json_decref(document);
    }
    return true;
}

static bool read_ignored(struct settings *settings, const struct option_list *fingerprints)
{
    settings->ignored = must(json_object());
    size_t length = sizeof(struct fingerprint) - 1;
    for (size_t i = 0; i < fingerprints->count; i++) {
        const char *text = fingerprints->items[i];
        if (strlen(text) != length || strspn(text, "0123456789abcdef") != length) {
            usage_error("--ignore: '%s' is not a fingerprint, which is %zu of 0-9 and a-f", text,
                        length);
            return false;
        }
        json_object_set_new(settings->ignored, text, json_true());
    }
    return true;
}

json_t *settings_secrets(const struct option_list *values)
{
    json_t *secrets = must(json_array());
    for (size_t i = 0; i < values->count; i++) {
        size_t length = strlen(values->items[i]);
        if (length < SECRET_MIN_BYTES || length > SECRET_MAX_BYTES) {
            usage_error("--secret number %zu has %zu bytes; it must have %d to %d", i + 1, length,
                        SECRET_MIN_BYTES, SECRET_MAX_BYTES);
            json_decref(secrets);
            return NULL;
        }
        json_array_append_new(secrets, json_string_nocheck(values->items[i]));
    }
    return secrets;
}

static bool read_seed(struct settings *settings, const char *seed)
{
    uint64_t random = choice_mix(clock_now_ns(), (uint64_t)getpid());
    settings->seed = seed ? must(strdup(seed))
                          : text_printf("%u", (unsigned)choice_below(random, RANDOM_SEED_BOUND));
    json_t *text = finding_text("--seed", settings->seed, false);
    bool valid = text;
    json_decref(text);
    return valid;
}

/* Better now than after an hour's hunt. */
static bool findings_will_load(const struct settings *settings)
{
    struct outcome *outcome = allocate(1, sizeof *outcome);
    outcome->failure = failure_by_hang(false);
    struct finding finding = {
        .fingerprint = {"0"}, .scenario = scenario_empty(), .outcome = outcome};
    struct reproducer reproducer = {.subject = &settings->subject, .seed = settings->seed};
    json_t *document = finding_file_document(&finding, &reproducer,
                                             &(struct scrubber){.secrets = settings->secrets});
    struct rules_error error;
    json_t *loaded = rules_canonical_document(document, &error);
    bool loads = loaded;
    if (!loads)
        usage_error("a finding could not hold this command line: %s", error.text);
    json_decref(loaded);
    json_decref(document);
    json_decref(finding.scenario);
    free(outcome);
    return loads;
}

static void declare_headers(struct settings *settings)
{
    const struct subject *subject = &settings->subject;
    json_t *values[] = {subject->command, subject->server, subject->oracles, settings->filter.match,
                        settings->corpus};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        scrub_declare_headers(settings->secrets, settings->headers, values[i]);
}

/* A replay is given the declared headers as secrets, so those of --header are numbered last. */
static bool read_workload(struct settings *settings, const struct typed *typed)
{
    declare_headers(settings);
    settings->subject.secrets = settings->secrets;
    FOR_ITEMS (scenario, settings->corpus)
        if (settings->catalog.is_empty && scenario_rule_count(scenario))
            return refuse("--faults none leaves no room for the rules of -c");
        else if (scenario_actions(scenario) && json_array_size(settings->subject.command))
            return refuse("a file of -c has actions, which need --openapi or --browse");
    return workload_take_headers(&settings->subject, &typed->headers) &&
           workload_open(&settings->subject);
}

bool settings_read(struct settings *settings, int argc, char **argv)
{
    struct typed typed = {0};
    *settings = (struct settings){0};
    read_words(settings, &typed, argc, argv);
    if (!settings->out)
        settings->out = "snag-findings";
    bool valid = (*settings->out || refuse("--out is empty")) && read_limits(settings, &typed) &&
                 read_subject(settings, &typed) && read_faults(settings, &typed) &&
                 (settings->secrets = settings_secrets(&typed.secrets)) &&
                 read_corpus(settings, &typed.corpus) && read_ignored(settings, &typed.ignored) &&
                 read_seed(settings, typed.seed) && read_workload(settings, &typed) &&
                 findings_will_load(settings);
    free(typed.headers.items);
    free(typed.corpus.items);
    free(typed.oracles.items);
    free(typed.secrets.items);
    free(typed.ignored.items);
    return valid;
}

void settings_free(struct settings *settings)
{
    subject_free(&settings->subject);
    subject_free_options(&settings->subject);
    filter_close(&settings->filter);
    json_decref(settings->corpus);
    json_decref(settings->headers);
    json_decref(settings->secrets);
    json_decref(settings->ignored);
    free(settings->seed);
}

static bool admit_command(struct subject *subject)
{
    char **vector = subject_vector(subject->command);
    bool admitted = doctor_admit(vector, &subject->is_relayed, false) == 0;
    free(vector);
    return admitted;
}

static bool relay_can_run(void)
{
    char *problem = enclose_check();
    bool can_run = !problem;
    if (problem)
        message("%s", problem);
    free(problem);
    return can_run;
}

static bool choose_engine(struct subject *subject)
{
    bool is_examined = !subject->is_forced && !subject->keeps_engine;
    if (is_examined && !subject->server && json_array_size(subject->command) &&
        !admit_command(subject))
        return false;
    if (subject->is_relayed)
        return relay_can_run();
    if (!is_examined || !subject->server ||
        !doctor_chooses_relay_for_line(json_string_value(subject->server)))
        return true;
    /* The server may be only the launcher of one that takes the library. */
    subject->is_relayed = relay_can_run();
    if (!subject->is_relayed)
        message("preloading the server instead");
    return true;
}

bool settings_admit(struct subject *subject)
{
    char *problem = tls_options_problem(&subject->tls) ?: services_check(&subject->services, NULL);
    bool is_admitted =
        (!problem || refuse(problem)) && enclose_is_absent() && choose_engine(subject);
    free(problem);
    if (is_admitted)
        services_choose_engines(&subject->services, subject->is_relayed, subject->is_forced);
    return is_admitted;
}
