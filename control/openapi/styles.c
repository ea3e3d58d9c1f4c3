#include "control/openapi/styles.h"

#include "control/openapi/regex.h"
#include "control/rules/spelling.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#include <ctype.h>
#include <stdlib.h>

const struct style styles[] = {
    {"path", "simple", "", ",", ",", ",=", false, false},
    {"path", "label", ".", ",", ".", ",.=", false, false},
    {"path", "matrix", ";", ",", ";", ",;=", true, false},
    {"query", "form", "", ",", "&", ",", true, true},
    {"query", "spaceDelimited", "", "%20", "&", " ", true, false},
    {"query", "pipeDelimited", "", "%7C", "&", "|", true, false},
    {"query", "deepObject", "", ",", "&", "[]", true, true},
    {"header", "simple", "", ",", ",", ",= \"", false, false},
    {"cookie", "form", "", ",", "; ", ",", true, true},
    {0},
};

const struct style *style_of(const json_t *parameter)
{
    for (const struct style *style = styles; style->name; style++)
        if (tree_says(parameter, "in", style->place) &&
            (!json_object_get(parameter, "style") || tree_says(parameter, "style", style->name)))
            return style;
    return NULL;
}

static bool is_deep(const json_t *parameter)
{
    return tree_says(parameter, "style", "deepObject");
}

bool style_explodes(const json_t *parameter)
{
    const json_t *explode = json_object_get(parameter, "explode");
    return is_deep(parameter) || (explode ? json_is_true(explode) : style_of(parameter)->explodes);
}

char *style_text(const json_t *value)
{
    return json_is_string(value) ? must(strdup(json_string_value(value)))
                                 : json_text_write(value, JSON_ENCODE_ANY | JSON_COMPACT);
}

/* A parameter with `content` is one piece of text, which is JSON unless its type is plain text. */
static json_t *as_sent(const json_t *parameter, const json_t *value)
{
    const char *type =
        json_object_iter_key(json_object_iter(json_object_get(parameter, "content")));
    return type && strcasestr(type, "json")
               ? tree_take_text(
                     json_text_write(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII))
               : json_incref((json_t *)value);
}

/* Servers take dots and slashes in a path for its structure, even when they are encoded. */
static bool can_carry_text(const json_t *parameter, const char *text, const char *reserved)
{
    if (!*text)
        return !*reserved && tree_says(parameter, "in", "query") &&
               tree_flag(parameter, "allowEmptyValue");
    if (tree_says(parameter, "in", "header") && !regex_matches("^[!-~]([ -~]*[!-~])?$", text))
        return false;
    if (tree_says(parameter, "in", "path") && regex_matches("^\\.+$|[/\\\\\\x00-\\x1f]", text))
        return false;
    return !strpbrk(text, reserved);
}

static bool can_carry_item(const json_t *parameter, const json_t *item, const char *reserved)
{
    if (json_is_null(item) || json_is_array(item) || json_is_object(item) ||
        (json_is_string(item) && !plain_string(item)))
        return false;
    char *text = style_text(item);
    bool can = can_carry_text(parameter, text, reserved);
    free(text);
    return can;
}

static bool can_carry(const json_t *parameter, const json_t *value)
{
    if (!json_array_size(value) && !json_object_size(value))
        return can_carry_item(parameter, value, "");
    bool is_apart = style_explodes(parameter) && tree_says(parameter, "in", "query");
    const char *reserved = is_apart ? "\x7f" : style_of(parameter)->reserved;
    /* No two readers agree on a cookie that repeats, or on a deep array. */
    bool can = !json_is_array(value) ||
               !(is_deep(parameter) || (json_array_size(value) > 1 && style_explodes(parameter) &&
                                        tree_says(parameter, "in", "cookie")));
    FOR_ITEMS (item, value)
        can &= can_carry_item(parameter, item, reserved);
    FOR_MEMBERS (name, item, value)
        can &= can_carry_text(parameter, name, style_of(parameter)->reserved) &&
               can_carry_item(parameter, item, reserved);
    return can;
}

bool style_can_carry(const json_t *parameter, const json_t *value)
{
    json_t *sent = as_sent(parameter, value);
    bool can = can_carry(parameter, sent);
    json_decref(sent);
    return can;
}

void style_write_encoded(FILE *out, const char *text, const char *kept)
{
    for (; *text; text++)
        if (isalnum((unsigned char)*text) || strchr("-._~", *text) || strchr(kept, *text))
            fputc(*text, out);
        else
            fprintf(out, "%%%02X", (unsigned char)*text);
}

static void write_text(FILE *out, const json_t *parameter, const char *text, const char *after)
{
    if (tree_says(parameter, "in", "header"))
        fputs(text, out);
    else
        style_write_encoded(out, text,
                            tree_says(parameter, "in", "cookie")    ? "!$*+/:=?@"
                            : tree_flag(parameter, "allowReserved") ? "!$'()*/:?@"
                                                                    : "");
    fputs(after, out);
}

static void write_item(FILE *out, const json_t *parameter, const json_t *item)
{
    char *text = style_text(item);
    write_text(out, parameter, text, "");
    free(text);
}

void style_write(FILE *out, const json_t *parameter, const json_t *value)
{
    const struct style *style = style_of(parameter);
    const char *name = tree_text(parameter, "name");
    json_t *sent = as_sent(parameter, value);
    bool is_plain = !json_is_array(sent) && !json_is_object(sent);
    bool explodes = !is_plain && style_explodes(parameter);
    const char *between = explodes ? style->exploded : style->between;
    fputs(style->start, out);
    if (style->is_named && !explodes)
        write_text(out, parameter, name, "=");
    if (is_plain)
        write_item(out, parameter, sent);
    FOR_ITEMS (item, sent) {
        fputs(item_index ? between : "", out);
        if (style->is_named && explodes)
            write_text(out, parameter, name, "=");
        write_item(out, parameter, item);
    }
    size_t count = 0;
    FOR_MEMBERS (key, item, sent) {
        fputs(count++ ? between : "", out);
        if (is_deep(parameter))
            write_text(out, parameter, name, "%5B");
        write_text(out, parameter, key, is_deep(parameter) ? "%5D=" : explodes ? "=" : between);
        write_item(out, parameter, item);
    }
    json_decref(sent);
}
