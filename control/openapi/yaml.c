#include "control/openapi/yaml.h"

#include "control/openapi/regex.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <yaml.h>

struct yaml_reading {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *file;
    char **problem;
    json_t *anchors; /* each is [value, levels] */
    size_t weight;
    unsigned deepest;
};

static json_t *refuse(struct yaml_reading *reading, yaml_mark_t mark, const char *why,
                      const char *detail)
{
    *reading->problem = text_printf("%s:%zu:%zu: %s%s%.80s", reading->file, mark.line + 1,
                                    mark.column + 1, why, *detail ? " " : "", detail);
    return NULL;
}

static bool advance(struct yaml_reading *reading)
{
    yaml_parser_t *parser = &reading->parser;
    yaml_event_delete(&reading->event);
    if (yaml_parser_parse(parser, &reading->event))
        return true;
    if (parser->error == YAML_READER_ERROR)
        *reading->problem = text_printf("%s: byte %zu: %s; save the file as UTF-8", reading->file,
                                        parser->problem_offset, parser->problem);
    else
        refuse(reading, parser->problem_mark, parser->problem ?: "no memory",
               parser->context ?: "");
    return false;
}

/* By the core schema of YAML 1.2, which OpenAPI asks for: `no` and dates are text. */
static json_t *plain_value(const char *text)
{
    if (regex_matches("^(~|null|Null|NULL|)$", text))
        return json_null();
    if (regex_matches("^(true|True|TRUE|false|False|FALSE)$", text))
        return json_boolean(ascii_lower(*text) == 't');
    if (regex_matches("^([-+]?[0-9]+|0x[0-9a-fA-F]+)$", text)) {
        errno = 0;
        json_int_t number = strtoll(text, NULL, text[1] == 'x' ? 16 : 10);
        if (!errno)
            return json_integer(number);
    }
    return regex_matches("^[-+]?(\\.[0-9]+|[0-9]+(\\.[0-9]*)?)([eE][-+]?[0-9]+)?$", text)
               ? json_real(strtod(text, NULL))
               : NULL;
}

static json_t *read_scalar(const yaml_event_t *event)
{
    __auto_type scalar = &event->data.scalar;
    const char *text = (const char *)scalar->value;
    bool is_plain = scalar->style == YAML_PLAIN_SCALAR_STYLE &&
                    !(scalar->tag && strcmp((const char *)scalar->tag, YAML_STR_TAG) == 0);
    return (is_plain ? plain_value(text) : NULL)
               ?: must(json_stringn_nocheck(text, scalar->length));
}

static json_t *read_node(struct yaml_reading *reading, unsigned level);

static bool read_member(struct yaml_reading *reading, json_t *object, json_t *merged,
                        unsigned level)
{
    yaml_event_t *event = &reading->event;
    if (event->type != YAML_SCALAR_EVENT)
        return refuse(reading, event->start_mark, "a key must be text; put quotes around it", "");
    const char *typed = (const char *)event->data.scalar.value;
    if (json_object_get(object, typed))
        return refuse(reading, event->start_mark, "this key is given twice:", typed);
    char *name = must(strdup(typed));
    json_t *value = advance(reading) ? read_node(reading, level) : NULL;
    if (value && strcmp(name, "<<") == 0) {
        json_object_update_missing(merged, value);
        FOR_ITEMS (each, value)
            json_object_update_missing(merged, each);
    } else if (value) {
        json_object_set(object, name, value);
    }
    reading->weight += strlen(name);
    bool is_read = value;
    json_decref(value);
    free(name);
    return is_read;
}

static json_t *read_collection(struct yaml_reading *reading, unsigned level)
{
    bool is_object = reading->event.type == YAML_MAPPING_START_EVENT;
    json_t *node = must(is_object ? json_object() : json_array());
    json_t *merged = must(json_object());
    reading->weight += json_weight(node);
    bool is_read;
    while ((is_read = advance(reading)) && reading->event.type != YAML_MAPPING_END_EVENT &&
           reading->event.type != YAML_SEQUENCE_END_EVENT)
        if (!(is_read = is_object ? read_member(reading, node, merged, level)
                                  : json_array_append_new(node, read_node(reading, level)) == 0))
            break;
    json_object_update_missing(node, merged);
    json_decref(merged);
    if (is_read)
        return node;
    json_decref(node);
    return NULL;
}

static bool is_within_limits(struct yaml_reading *reading, unsigned level)
{
    yaml_mark_t mark = reading->event.start_mark;
    reading->deepest = (unsigned)greatest(reading->deepest, level);
    if (level > YAML_LEVELS_MAX)
        return refuse(reading, mark, "this is nested more deeply than the limit of 200 levels", "");
    if (reading->weight > JSON_WEIGHT_MAX)
        return refuse(reading, mark, "the description", JSON_WEIGHT_LIMIT);
    return true;
}

static json_t *read_alias(struct yaml_reading *reading, unsigned level)
{
    const char *name = (const char *)reading->event.data.alias.anchor;
    const json_t *entry = json_object_get(reading->anchors, name);
    if (!entry)
        return refuse(reading, reading->event.start_mark, "no complete anchor above is named",
                      name);
    reading->weight += json_weight(json_array_get(entry, 0));
    return is_within_limits(reading, level + (unsigned)json_integer_value(json_array_get(entry, 1)))
               ? must(json_deep_copy(json_array_get(entry, 0)))
               : NULL;
}

static json_t *read_node(struct yaml_reading *reading, unsigned level)
{
    const yaml_event_t *event = &reading->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reading, level);
    unsigned deepest = reading->deepest;
    reading->deepest = 0;
    if (!is_within_limits(reading, level))
        return NULL;
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    const yaml_char_t *anchor = is_scalar ? event->data.scalar.anchor
                                : event->type == YAML_MAPPING_START_EVENT
                                    ? event->data.mapping_start.anchor
                                    : event->data.sequence_start.anchor;
    char *name = anchor ? must(strdup((const char *)anchor)) : NULL;
    json_t *node = is_scalar ? read_scalar(event) : read_collection(reading, level + 1);
    reading->weight += is_scalar ? json_weight(node) : 0;
    if (node && name)
        json_object_set_new(reading->anchors, name,
                            json_pack("[Oi]", node, (int)(reading->deepest - level)));
    reading->deepest = (unsigned)greatest(reading->deepest, deepest);
    free(name);
    return node;
}

static json_t *read_document(struct yaml_reading *reading)
{
    const yaml_event_t *event = &reading->event;
    json_t *root = NULL;
    while (advance(reading) && event->type != YAML_STREAM_END_EVENT) {
        if (event->type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!advance(reading))
            break;
        if (event->type == YAML_SCALAR_EVENT && !event->data.scalar.length)
            continue;
        if (root)
            refuse(reading, event->start_mark, "a second document begins here; keep one", "");
        if (root || !(root = read_node(reading, 0)))
            break;
    }
    if (!*reading->problem && !root)
        *reading->problem = text_printf("%s is empty", reading->file);
    if (!*reading->problem)
        return root;
    json_decref(root);
    return NULL;
}

/* libyaml refuses some of JSON's escapes, and Jansson refuses integers of more than 64 bits. */
json_t *yaml_read(struct text text, const char *file, char **problem)
{
    *problem = NULL;
    text = text_after(text, text_begins_exactly(text, TEXT("\xef\xbb\xbf")) ? 3 : 0);
    json_error_t error;
    json_t *json = json_text_read(text.data, text.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL,
                                  YAML_LEVELS_MAX, &error);
    if (json)
        return json;
    struct yaml_reading reading = {
        .file = file, .problem = problem, .anchors = must(json_object())};
    must(yaml_parser_initialize(&reading.parser) ? &reading : NULL);
    yaml_parser_set_input_string(&reading.parser, (const unsigned char *)(text.data ?: ""),
                                 text.size);
    json = read_document(&reading);
    yaml_event_delete(&reading.event);
    yaml_parser_delete(&reading.parser);
    json_decref(reading.anchors);
    return json;
}
