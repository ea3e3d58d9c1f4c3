#include "control/util/json_text.h"

#include "control/util/memory.h"

#include <float.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define VALUE_WEIGHT 96
#define OBJECT_WEIGHT 256 /* on top of that */

/* `text` is at a quote. Returns the place of the one that closes it, or else `end`. */
static const char *string_end(const char *text, const char *end)
{
    for (text++; text < end && *text != '"'; text++)
        text += *text == '\\';
    return text < end ? text : end;
}

json_t *json_text_read(const char *text, size_t size, size_t flags, unsigned levels,
                       json_error_t *error)
{
    size_t weight = size;
    long depth = 0;
    const char *end = text + size;
    for (const char *at = text; at < end && weight <= JSON_WEIGHT_MAX && depth <= levels;
         at += at < end) {
        bool opens = *at == '{' || *at == '[';
        weight += (opens || *at == ',' ? VALUE_WEIGHT : 0) + (*at == '{' ? OBJECT_WEIGHT : 0);
        depth += opens - (*at == '}' || *at == ']');
        if (*at == '"')
            at = string_end(at, end);
    }
    if (weight <= JSON_WEIGHT_MAX && depth <= levels)
        return json_loadb(text, size, flags, error);
    *error = (json_error_t){0};
    (void)snprintf(error->text, sizeof error->text,
                   depth > levels ? "the JSON is nested too deeply: metadata may have %d levels"
                                  : "the JSON " JSON_WEIGHT_LIMIT,
                   JSON_METADATA_LEVELS);
    return NULL;
}

size_t json_weight(const json_t *value) /* NOLINT(misc-no-recursion): bounded depth */
{
    size_t weight =
        VALUE_WEIGHT + json_string_length(value) + (json_is_object(value) ? OBJECT_WEIGHT : 0);
    for (size_t i = 0; i < json_array_size(value); i++)
        weight += json_weight(json_array_get(value, i));
    const char *name;
    const json_t *member;
    json_object_foreach ((json_t *)value, name, member)
        weight += strlen(name) + json_weight(member);
    return weight;
}

/* Writes the real number that Jansson has spelled with 17 digits, in no more room than that took.
 */
static char *write_shortest(char *to, const char *number, size_t size)
{
    double value = strtod(number, NULL);
    char text[32];
    for (int digits = DBL_DIG; digits < DBL_DECIMAL_DIG; digits++) {
        size_t length = (size_t)snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value && strpbrk(text, ".e") && length < size)
            return mempcpy(to, text, length);
    }
    return (char *)memmove(to, number, size) + size;
}

char *json_text_write(const json_t *value, size_t flags)
{
    char *text = must(json_dumps(value, flags));
    const char *end = text + strlen(text);
    char *to = text;
    for (const char *at = text; at < end;) {
        size_t number_size = *at == '"' || *at == 'e' ? 0 : strspn(at, "0123456789+-.e");
        size_t size = number_size ?: *at == '"' ? (size_t)(string_end(at, end) + 1 - at) : 1;
        if (strspn(at, "0123456789-") < number_size)
            to = write_shortest(to, at, size);
        else
            to = (char *)memmove(to, at, size) + size;
        at += size;
    }
    *to = '\0';
    return text;
}
