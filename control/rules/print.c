/* Canonical rules as INI, as words, and as a shell command. */
#include "control/rules/document.h"

#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

/* Writes one occurrence of a key, or a word such as `then` if `value` is NULL. */
typedef void write_pair(FILE *out, const char *name, const char *value);

/* Whether the value would be refused or misread without quotes, in words and in INI alike. */
static bool needs_quotes(const char *value)
{
    return *value == '"' || *value == '\'' || starts_with_curly_quote(value) ||
           strstr(value, NO_BREAK_SPACE);
}

static void write_word(FILE *out, const char *name, const char *value)
{
    fprintf(out, value ? " %s=" : " %s", name);
    if (value && (strchr(value, ' ') || needs_quotes(value)))
        write_quoted(out, value);
    else if (value)
        fputs(value, out);
}

static void write_for_shell(FILE *out, const char *text)
{
    if (!text[strspn(text, SHELL_SAFE)]) {
        fputs(text, out);
        return;
    }
    fputc('\'', out);
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fputc(*text, out);
    fputc('\'', out);
}

static void write_argument(FILE *out, const char *name, const char *value)
{
    fprintf(out, value ? " %s=" : " %s", name);
    if (value)
        write_for_shell(out, value);
}

static void write_line(FILE *out, const char *name, const char *value)
{
    fprintf(out, "%s = ", name);
    if (!*value || needs_quotes(value) || strchr(" ;#", *value) ||
        value[strlen(value) - 1] == ' ' || strstr(value, " ;") || strstr(value, " #"))
        write_quoted(out, value);
    else
        fputs(value, out);
    fputc('\n', out);
}

static void write_key(FILE *out, write_pair *write, const struct rules_key *key,
                      const json_t *object)
{
    const json_t *value = json_object_get(object, key->name);
    size_t count = key->repeats ? json_array_size(value) : value != NULL;
    for (size_t i = 0; i < count; i++) {
        struct bytes text = value_text(key, key->repeats ? json_array_get(value, i) : value);
        char *spelled =
            value_has_escapes(key) ? escape(text.data, text.size) : text_printable(text.data);
        bool bare = key == &rules_keys[KEY_PASS] && write != write_line;
        write(out, key->name, bare ? NULL : spelled);
        free(spelled);
        free(text.data);
    }
}

static void write_keys(FILE *out, write_pair *write, const json_t *object)
{
    for (size_t key = 0; key < KEYS; key++)
        write_key(out, write, &rules_keys[key], object);
}

static void write_rule(FILE *out, write_pair *write, const json_t *rule)
{
    const json_t *steps = json_object_get(rule, "steps");
    write_keys(out, write, rule);
    for (size_t i = 0; i < json_array_size(steps); i++) {
        if (i)
            write(out, "then", NULL);
        write_keys(out, write, json_array_get(steps, i));
    }
}

static const char *id_of(const json_t *rule)
{
    const char *id = json_string_value(json_object_get(rule, "id"));
    return id ? id : "rule-1";
}

char *rules_to_words(const json_t *rule)
{
    struct writer words;
    write_rule(writer_open(&words), write_word, rule);
    writer_close(&words);
    return memmove(words.text, words.text + !!words.size, words.size); /* less the first space */
}

char *rules_to_command(const json_t *rule)
{
    struct writer command;
    FILE *out = writer_open(&command);
    fputs("snag add ", out);
    write_for_shell(out, id_of(rule));
    write_rule(out, write_argument, rule);
    return writer_close(&command);
}

static void write_section(FILE *out, const json_t *rule)
{
    const json_t *steps = json_object_get(rule, "steps");
    fprintf(out, "%s[%s]\n", ftell(out) ? "\n" : "", id_of(rule));
    if (json_array_size(steps) == 1 && !json_object_get(json_array_get(steps, 0), "pass")) {
        write_keys(out, write_line, rule);
        write_keys(out, write_line, json_array_get(steps, 0));
        return;
    }
    write_keys(out, write_line, rule);
    for (size_t i = 0; i < json_array_size(steps); i++) {
        fputs("step =", out);
        write_keys(out, write_word, json_array_get(steps, i));
        fputc('\n', out);
    }
}

char *rules_to_ini(const json_t *document)
{
    struct writer text;
    FILE *out = writer_open(&text);
    for (size_t i = 0; i < document_setting_count; i++)
        write_key(out, write_line, &document_settings[i], document);
    const json_t *rules = json_object_get(document, "rules");
    for (size_t i = 0; i < json_array_size(rules); i++)
        write_section(out, json_array_get(rules, i));
    return writer_close(&text);
}
