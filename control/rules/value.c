#include "control/rules/value.h"

#include "control/rules/error.h"
#include "control/rules/quantity.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

#define METADATA_FORMAT (JSON_ENCODE_ANY | JSON_COMPACT)

bool value_has_escapes(const struct rules_key *key)
{
    return key->type == TYPE_TEXT || key->type == TYPE_HEADER || key->type == TYPE_REPLACEMENT ||
           key->type == TYPE_JSON;
}

void items_free(struct items *items)
{
    for (size_t i = 0; i < items->count; i++)
        free(items->item[i].canonical.data);
    free(items->item);
    *items = (struct items){0};
}

static bool add_item(const struct rules_key *key, struct bytes text, struct items *items,
                     struct rules_error *error)
{
    if (items->count == RULES_ITEMS_MAX)
        return REFUSE(error, "%s has more than the limit of %d items", key->name, RULES_ITEMS_MAX);
    if (!(items->count & (items->count - 1))) /* the room doubles */
        items->item = must(reallocarray(items->item, 2 * items->count + 1, sizeof *items->item));
    if (!item_read(key, text, &items->item[items->count], error))
        return false;
    items->count++;
    return true;
}

/* The first comma that no backslash quotes, or the end. */
static const char *item_end(const char *list)
{
    for (; *list && *list != ','; list++)
        list += *list == '\\' && list[1];
    return list;
}

static bool add_items(const struct rules_key *key, struct bytes text, struct items *items,
                      struct rules_error *error)
{
    if (value_has_escapes(key) || key->type == TYPE_REGEX || strlen(text.data) != text.size)
        return add_item(key, text, items, error);

    /* Other keys that repeat hold names, so a comma can only mean one more. */
    bool splits = key->list || key->repeats;
    for (const char *start = text.data;;) {
        const char *end = splits ? item_end(start) : text.data + text.size;
        struct bytes piece = bytes_copy(start, (size_t)(end - start));
        char *trimmed = trim(piece.data);
        bool added = add_item(key, (struct bytes){trimmed, strlen(trimmed)}, items, error);
        free(piece.data);
        if (!added || !*end)
            return added;
        start = end + 1;
    }
}

static json_t *item_json(const struct rules_key *key, const struct item *item)
{
    if (key->type == TYPE_BOOLEAN)
        return json_boolean(item->number);
    if (key->type == TYPE_PROBABILITY)
        return json_real(item->probability);
    if (key->type == TYPE_INTEGER || (key->type == TYPE_RANGE && item->number == item->other))
        return json_integer((json_int_t)item->number);
    return bytes_to_json(item->canonical.data, item->canonical.size);
}

static json_t *items_json(const struct rules_key *key, const struct items *items)
{
    if (key->repeats) {
        json_t *array = must(json_array());
        for (size_t i = 0; i < items->count; i++)
            json_array_append_new(array, item_json(key, &items->item[i]));
        return array;
    }
    if (items->count == 1)
        return item_json(key, items->item);
    struct writer list;
    FILE *out = writer_open(&list);
    for (size_t i = 0; i < items->count; i++)
        fprintf(out, "%s%s", i ? "," : "", items->item[i].canonical.data);
    json_t *json = json_string(writer_close(&list));
    free(list.text);
    return json;
}

static json_t *read_metadata(const struct rules_key *key, struct bytes text,
                             struct rules_error *error)
{
    json_error_t fault;
    json_t *json = json_text_read(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL,
                                  JSON_METADATA_LEVELS, &fault);
    if (!json && fault.line)
        return REFUSE_NULL(error, "%s is not JSON: %s", key->name, fault.text);
    if (json && !json_is_null(json) && json_dumpb(json, NULL, 0, METADATA_FORMAT) <= key->maximum)
        return json;
    json_decref(json);
    return REFUSE_NULL(error, "%s must be JSON other than null, within %zu bytes and %d levels",
                       key->name, (size_t)key->maximum, JSON_METADATA_LEVELS);
}

json_t *value_from_text(const struct rules_key *key, struct bytes text, struct rules_error *error)
{
    if (key->type == TYPE_JSON) {
        json_t *value = read_metadata(key, text, error);
        return value && key->repeats ? must(json_pack("[o]", value)) : value;
    }
    struct items items = {0};
    json_t *json = add_items(key, text, &items, error) ? must(items_json(key, &items)) : NULL;
    items_free(&items);
    return json;
}

/* False if the key cannot take JSON of that type. */
static bool literal_text(const struct rules_key *key, const json_t *json, struct bytes *text)
{
    char *written;
    if (key->type == TYPE_JSON)
        written = json_text_write(json, METADATA_FORMAT);
    else if (json_is_integer(json))
        written = text_printf("%" JSON_INTEGER_FORMAT, json_integer_value(json));
    else if (json_is_real(json))
        written = text_printf("%.15g", json_real_value(json));
    else if (json_is_boolean(json) && key->type == TYPE_BOOLEAN)
        written = text_printf(json_is_true(json) ? "yes" : "no");
    else
        return bytes_from_json(json, text);
    *text = (struct bytes){written, strlen(written)};
    return true;
}

static bool add_json_items(const struct rules_key *key, const json_t *json, struct items *items,
                           struct rules_error *error)
{
    bool several = json_is_array(json) && (key->list || key->repeats);
    if (several && !json_array_size(json))
        return REFUSE(error, "%s is an empty array; leave it out", key->name);
    for (size_t i = 0; i < (several ? json_array_size(json) : 1); i++) {
        struct bytes text;
        if (!literal_text(key, several ? json_array_get(json, i) : json, &text))
            return REFUSE(error, "%s takes text such as \"%s\"%s", key->name, key->example,
                          key->type == TYPE_TEXT ? ", or {\"base64\": \"...\"}" : "");
        bool added = add_items(key, text, items, error);
        free(text.data);
        if (!added)
            return false;
    }
    return true;
}

static json_t *copy_metadata(const struct rules_key *key, const json_t *json,
                             struct rules_error *error)
{
    struct bytes text = value_text(key, json);
    json_t *value = read_metadata(key, text, error);
    free(text.data);
    return value;
}

static json_t *copy_each(const struct rules_key *key, const json_t *json, struct rules_error *error)
{
    if (!json_is_array(json) || json_array_size(json) > RULES_ITEMS_MAX)
        return REFUSE_NULL(error, "%s takes an array of up to %d values", key->name,
                           RULES_ITEMS_MAX);
    json_t *values = must(json_array());
    for (size_t i = 0; i < json_array_size(json); i++)
        if (json_array_append_new(values, copy_metadata(key, json_array_get(json, i), error))) {
            json_decref(values);
            return NULL;
        }
    return values;
}

json_t *value_from_json(const struct rules_key *key, const json_t *json, struct rules_error *error)
{
    if (key->type == TYPE_JSON)
        return key->repeats ? copy_each(key, json, error) : copy_metadata(key, json, error);
    struct items items = {0};
    json_t *value = add_json_items(key, json, &items, error) ? must(items_json(key, &items)) : NULL;
    items_free(&items);
    return value;
}

struct bytes value_text(const struct rules_key *key, const json_t *value)
{
    struct bytes text;
    if (key->type == TYPE_PROBABILITY) {
        char *percentage = probability_format(json_number_value(value));
        return (struct bytes){percentage, strlen(percentage)};
    }
    return literal_text(key, value, &text) ? text : bytes_copy("", 0);
}

bool value_items(const struct rules_key *key, const json_t *value, struct items *items,
                 struct rules_error *error)
{
    *items = (struct items){0};
    return !value || add_json_items(key, value, items, error);
}
