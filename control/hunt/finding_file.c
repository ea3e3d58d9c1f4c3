#include "control/hunt/finding_file.h"

#include "control/hunt/workload.h"
#include "control/rules/rules.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
#define DEFAULT_CASE_TIME "30s"

/* The options that a finding keeps. */
#define KEPT_OPTIONS(subject)                                                                      \
    {                                                                                              \
        {"relay", .flag = &(subject)->is_relayed}, {"force", .flag = &(subject)->is_forced},       \
            TLS_OPTION_SPECS(&(subject)->tls), SERVICE_OPTION_SPECS(&(subject)->services),         \
            WORKLOAD_OPTION_SPECS(&(subject)->asked),                                              \
            {"header", .list = &(subject)->asked.header_names},                                    \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

char *finding_file_quote(const char *word)
{
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)])
        return must(strdup(word));
    char *quoted;
    size_t size;
    FILE *out = must(open_memstream(&quoted, &size));
    fputc('\'', out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    fputc('\'', out);
    fclose(out);
    return must(quoted);
}

static json_t *command_line(const json_t *arguments)
{
    char *line;
    size_t size;
    FILE *out = must(open_memstream(&line, &size));
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        char *word = finding_file_quote(json_string_value(json_array_get(arguments, i)));
        fprintf(out, "%s%s", i ? " " : "", word);
        free(word);
    }
    fclose(out);
    json_t *result = must(json_string_nocheck(line));
    free(line);
    return result;
}

static char *hide(void *scrubber, const char *text)
{
    return scrub_reversibly(scrubber, text);
}

/* A new reference. */
static json_t *hidden(struct scrubber *scrubber, const json_t *value)
{
    json_t *copy = scenario_copy(value);
    scrub_strings(copy, hide, scrubber);
    return copy;
}

json_t *finding_file_rules(const json_t *scenario, struct scrubber *scrubber)
{
    json_t *rules = scenario_copy(scenario_rules(scenario));
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *key;
        json_t *value;
        json_object_foreach (json_array_get(rules, i), key, value) {
            /* A route such as /tmp/upload is no folder of this machine. */
            scrubber->keeps_paths = strcmp(key, "unix") != 0;
            scrub_strings(value, hide, scrubber);
        }
    }
    scrubber->keeps_paths = false;
    return rules;
}

/* A new reference, or NULL if there are none. */
static json_t *options_line(struct subject subject, struct scrubber *scrubber)
{
    subject.is_forced &= !subject.is_relayed;
    const struct option_spec specs[] = KEPT_OPTIONS(&subject);
    json_t *words = must(json_array());
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        const char *const *values = spec->list ? spec->list->items : spec->value;
        size_t count = spec->list ? spec->list->count : spec->flag ? *spec->flag : *values != NULL;
        for (size_t i = 0; i < count; i++) {
            json_array_append_new(words, json_sprintf("--%s", spec->name));
            if (values)
                json_array_append_new(words, json_string_nocheck(values[i]));
        }
    }
    scrub_strings(words, hide, scrubber);
    json_t *line = json_array_size(words) ? command_line(words) : NULL;
    json_decref(words);
    return line;
}

json_t *finding_file_document(const struct finding *finding, const struct reproducer *reproducer,
                              struct scrubber *scrubber)
{
    const struct subject *subject = reproducer->subject;
    char *case_time = rules_format_duration(subject->case_time_ns);
    json_t *seed = must(json_string(reproduce_trial(reproducer, finding->scenario).seed));
    json_t *arguments = hidden(scrubber, subject->command);
    scrubber->keeps_paths = true;
    json_t *actions = scenario_actions(finding->scenario)
                          ? hidden(scrubber, scenario_actions(finding->scenario))
                          : NULL;
    scrubber->keeps_paths = false;
    json_t *document = must(
        json_pack("{soso*so*sssssssoso*so*so*}", "seed", hidden(scrubber, seed), "action", actions,
                  "command", json_array_size(arguments) ? command_line(arguments) : NULL, "expect",
                  finding->outcome->failure.expect, "fingerprint", finding->fingerprint.text,
                  "case_time", case_time, "rules", finding_file_rules(finding->scenario, scrubber),
                  "server", subject->server ? hidden(scrubber, subject->server) : NULL, "oracle",
                  json_array_size(subject->oracles) ? hidden(scrubber, subject->oracles) : NULL,
                  "options", options_line(*subject, scrubber)));
    json_decref(arguments);
    json_decref(seed);
    free(case_time);
    return document;
}

static const char *member_text(const json_t *document, const char *key)
{
    return json_string_value(json_object_get(document, key));
}

/* NULL if the line is empty, or needs a shell. */
static json_t *split_command(const char *line)
{
    wordexp_t words;
    if (wordexp(line, &words, WRDE_NOCMD) != 0)
        return NULL;
    json_t *arguments = words.we_wordc ? must(json_array()) : NULL;
    for (size_t i = 0; i < words.we_wordc; i++)
        json_array_append_new(arguments, json_string_nocheck(words.we_wordv[i]));
    wordfree(&words);
    return arguments;
}

/* Returns how many words it has taken, or 0. */
static size_t read_option(struct subject *subject, const char *word, const char *next)
{
    const struct option_spec specs[] = KEPT_OPTIONS(subject);
    const struct option_spec *spec = specs;
    while (spec->name && (strncmp(word, "--", 2) != 0 || strcmp(word + 2, spec->name) != 0))
        spec++;
    if (spec->flag)
        *spec->flag = true;
    if (spec->value && next)
        *spec->value = next;
    if (spec->list && next) {
        spec->list->items =
            must(reallocarray(spec->list->items, spec->list->count + 1, sizeof next));
        spec->list->items[spec->list->count++] = next;
    }
    return spec->flag ? 1 : spec->name && next ? 2 : 0;
}

static bool read_options(const char *path, const json_t *secrets, struct finding_file *file)
{
    const char *line = member_text(file->scenario, "options");
    json_t *words = file->subject.option_words = line ? split_command(line) : NULL;
    if (words && !scrub_expand(secrets, words, path))
        return false;
    size_t taken = words || !line || !*line;
    for (size_t i = 0; taken && i < json_array_size(words); i += taken)
        taken = read_option(&file->subject, json_string_value(json_array_get(words, i)),
                            json_string_value(json_array_get(words, i + 1)));
    if (!taken)
        message("%s: options: '%s' is not known; write --relay, --force, --tls, --service, "
                "--openapi or --browse, and their options",
                path, line);
    /* A server keeps the engine that it was found under. */
    file->subject.keeps_engine = member_text(file->scenario, "server") != NULL;
    return taken;
}

static bool read_subject(const char *path, struct finding_file *file)
{
    const char *command = member_text(file->scenario, "command");
    const char *expect = member_text(file->scenario, "expect");
    const char *case_time = member_text(file->scenario, "case_time");
    struct rules_error error;
    if (!(command || file->subject.asked.openapi || file->subject.asked.browse) || !expect)
        message("%s is not a finding: it needs `command` and `expect` above its first section",
                path);
    else if (!failure_parse(expect, &file->failure) || (command && *failure_place(&file->failure)))
        message("%s: expect: '%s' is not a failure; write exit N, signal NAME, hang or oracle N, "
                "or one of the first three after `server`",
                path, expect);
    else if (!rules_parse_duration("case_time", case_time ? case_time : DEFAULT_CASE_TIME,
                                   &file->subject.case_time_ns, &error))
        message("%s: %s", path, error.text);
    else if (!(file->subject.command = command ? split_command(command) : json_array()))
        message("%s: command: give one program and its arguments, with balanced quotes; for "
                "anything more, write sh -c '...'",
                path);
    return file->subject.command != NULL;
}

static bool has_headers(const struct subject *subject, const char *path)
{
    const struct option_list *names = &subject->asked.header_names;
    for (size_t i = 0; i < names->count; i++)
        if (!subject_header(subject, names->items[i])) {
            message("%s needs a header whose value was kept out of it: give --header '%s: VALUE'",
                    path, names->items[i]);
            return false;
        }
    return true;
}

bool finding_file_load(const char *path, json_t *secrets, const struct option_list *headers,
                       struct finding_file *file)
{
    struct rules_error error;
    *file = (struct finding_file){.scenario = rules_load_file(path, &error)};
    if (!file->scenario) {
        message("%s", error.text);
        if (!error.line)
            message("a finding is a file such as snag-findings/findings/FINGERPRINT.ini");
        return false;
    }
    /* A header's value is among the secrets that placeholders stand for. */
    file->subject.secrets = secrets;
    if (!workload_take_headers(&file->subject, headers) || !read_options(path, secrets, file) ||
        !read_subject(path, file) || !has_headers(&file->subject, path))
        return false;

    /* The command is split first, since what a placeholder stands for may hold quotes. */
    if (!scrub_expand(secrets, file->subject.command, path) ||
        !scrub_expand(secrets, file->scenario, path))
        return false;
    file->subject.server = json_incref(json_object_get(file->scenario, "server"));
    file->subject.oracles = json_incref(json_object_get(file->scenario, "oracle"));
    return workload_open(&file->subject);
}

void finding_file_free(struct finding_file *file)
{
    subject_free(&file->subject);
    subject_free_options(&file->subject);
    json_decref(file->scenario);
}
