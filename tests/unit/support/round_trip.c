#include "tests/unit/support/round_trip.h"

#include "control/rules/spelling.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds, const char *what, const char *text, const char *detail)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n%s\n%s\n", what, text, detail);
    abort();
}

static void require_same(const json_t *wanted, json_t *read, const char *text,
                         const struct rules_error *error)
{
    require(read, "what was printed is refused:", text, error->text);
    require(json_equal(wanted, read), "what was printed reads back differently:", text, "");
    json_decref(read);
}

static void require_printable(const char *text)
{
    char *lines = must(strdup(text));
    for (char *rest = lines; rest;) {
        const char *line = strsep(&rest, "\n");
        require(is_printable(line, strlen(line)), "not printable:", line, "");
    }
    free(lines);
}

static void check_text(const json_t *document, char *text)
{
    struct rules_error error;
    json_t *read = rules_from_text(text, strlen(text), NULL, RULES_NO_FILES, &error);
    require_same(document, read, text, &error);
    free(text);
}

static void check_rule(const json_t *rule)
{
    struct rules_error error;
    const char *id = json_string_value(json_object_get(rule, "id"));
    char *words = rules_to_words(rule);
    char *command = rules_to_command(rule);
    require_printable(words);
    require_printable(command);
    require_same(rule, rules_from_words(id, words, RULES_NO_FILES, &error), words, &error);

    if (!json_object_get(rule, "peer") && !strstr(words, "redirect=")) {
        struct compiled_rule *compiled = rules_compile(rule, &error);
        require(compiled, "does not compile:", words, error.text);
        struct ruleset *set = rules_link((struct compiled_rule *[]){compiled, compiled}, 2, &error);
        require(set && !strcmp(ruleset_at(set, set->rules[1].id), id), "does not link:", words, "");
        free(set);
        rules_compiled_free(compiled);
    }
    free(words);
    free(command);
}

void check_round_trips(const json_t *document)
{
    char *ini = rules_to_ini(document);
    require_printable(ini);
    check_text(document, ini);
    check_text(document, must(json_dumps(document, 0)));
    const json_t *snapshot = json_object_get(document, "rules");
    for (size_t i = 0; i < json_array_size(snapshot); i++)
        check_rule(json_array_get(snapshot, i));
}

void check_outcome(json_t *document, const struct rules_error *error)
{
    if (document)
        check_round_trips(document);
    else
        require(*error->text && is_printable(error->text, strlen(error->text)),
                "the error is empty or not printable:", error->text, "");
    json_decref(document);
}
