/* The key table, as JSON and as help. */
#include "control/rules/error.h"
#include "control/rules/keys.h"
#include "control/rules/quantity.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

#define HELP_COLUMNS 100
#define HELP_INDENT 32

static const struct {
    const char *name;
    const char *title;
} groups[KEY_GROUPS] = {
    [GROUP_MATCH] = {"match", "Match (all must hold; none means every TCP connection)"},
    [GROUP_WHEN] = {"when", "When"},
    [GROUP_STEP] = {"step", "Steps ('then' starts the next; each firing takes one)"},
    [GROUP_BYTES] = {"bytes", "Byte effects"},
    [GROUP_HTTP] = {"http", "HTTP effects"},
};

static const char *const type_names[KEY_TYPES] = {
    [TYPE_BOOLEAN] = "boolean",
    [TYPE_CHOICE] = "choice",
    [TYPE_INTEGER] = "integer",
    [TYPE_PROBABILITY] = "probability",
    [TYPE_DURATION] = "duration",
    [TYPE_SIZE] = "size",
    [TYPE_THRESHOLD] = "threshold",
    [TYPE_RATE] = "rate",
    [TYPE_DRIP] = "drip",
    [TYPE_RATE_LIMIT] = "rate_limit",
    [TYPE_RANGE] = "range",
    [TYPE_PEER] = "peer",
    [TYPE_ENDPOINT] = "endpoint",
    [TYPE_LOOKUP] = "lookup",
    [TYPE_PARAMETER] = "parameter",
    [TYPE_GLOB] = "glob",
    [TYPE_REGEX] = "regex",
    [TYPE_NAME] = "name",
    [TYPE_TEXT] = "text",
    [TYPE_HEADER] = "header",
    [TYPE_REPLACEMENT] = "replacement",
    [TYPE_FILE] = "file",
    [TYPE_JSON] = "json",
};

static void add_bound(json_t *json, const char *name, enum measure measure, uint64_t amount)
{
    char *text = quantity_format(measure, amount);
    json_object_set_new(json, name, json_string(text));
    free(text);
}

static void add_bounds(json_t *json, const struct rules_key *key)
{
    enum measure measure = MEASURE_COUNT;
    if (key->type == TYPE_DURATION)
        measure = MEASURE_DURATION;
    else if (key->type == TYPE_SIZE)
        measure = MEASURE_SIZE;
    else if (key->type == TYPE_RATE)
        measure = MEASURE_RATE;
    else if (key->type != TYPE_INTEGER && key->type != TYPE_RANGE)
        return;
    add_bound(json, "minimum", measure, key->minimum);
    add_bound(json, "maximum", measure, key->maximum);
}

static json_t *key_json(const struct rules_key *key)
{
    json_t *choices = key->choices ? must(json_array()) : NULL;
    for (size_t i = 0; choices && key->choices[i]; i++)
        json_array_append_new(choices, json_string(key->choices[i]));
    json_t *json = must(
        json_pack("{ss ss ss ss sb sb sb sb ss ss so* ss*}", "name", key->name, "group",
                  groups[key->group].name, "scope", key_of_step(key) ? "step" : "rule", "type",
                  type_names[key->type], "list", key->list, "repeats", key->repeats, "http",
                  key->unit == UNIT_EXCHANGE, "effect", key->effects != 0, "example", key->example,
                  "help", key->help, "choices", choices, "default", key->fallback));
    add_bounds(json, key);
    FOR_EFFECTS (effect, key->effects)
        json_object_set_new(json, "hue", json_integer(effect_hue(effect)));
    return json;
}

json_t *rules_keys_json(void)
{
    json_t *keys = must(json_array());
    for (enum key_group group = 0; group < KEY_GROUPS; group++)
        for (const struct rules_key *key = rules_keys; key < rules_keys + KEYS; key++)
            if (key->group == group)
                json_array_append_new(keys, key_json(key));
    return must(json_pack("{so}", "keys", keys));
}

static void write_help(FILE *out, const struct rules_key *key)
{
    const char *quote = strpbrk(key->example, " *^\"") ? "'" : "";
    char *choices = key->choices ? list_names(key->choices) : NULL;
    char *text =
        text_printf("%s%s%s%s%s%s%s", key->help, choices ? "; takes " : "", choices ? choices : "",
                    key->list ? "; a list" : "", key->repeats ? "; may repeat" : "",
                    key->fallback ? "; default " : "", key->fallback ? key->fallback : "");
    int column = fprintf(out, "  %s=%s%s%s", key->name, quote, key->example, quote);
    for (char *rest = text; rest;) {
        const char *word = strsep(&rest, " ");
        if (column + 1 + (int)strlen(word) > HELP_COLUMNS)
            column = fprintf(out, "\n") - 1;
        column += fprintf(out, "%*s%s", column < HELP_INDENT ? HELP_INDENT - column : 1, "", word);
    }
    fputc('\n', out);
    free(text);
    free(choices);
}

char *rules_keys_help(void)
{
    struct writer help;
    FILE *out = writer_open(&help);
    for (enum key_group group = 0; group < KEY_GROUPS; group++) {
        fprintf(out, "%s%s:\n", group ? "\n" : "", groups[group].title);
        for (const struct rules_key *key = rules_keys; key < rules_keys + KEYS; key++)
            if (key->group == group)
                write_help(out, key);
    }
    return writer_close(&help);
}
