/* Each try flattens the schema into *parts* that all apply, by choosing among its branches, makes a
 * value from those, and has it checked. What that cannot foresee, such as `not`, is left to luck.
 */
#include "control/openapi/invent.h"

#include "control/openapi/regex.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define TRIES 12
#define EFFORT_MAX 6000
#define PARTS_MAX 128
#define OPTIONAL_LEVELS 4 /* below these, only what is required */
#define LEVELS_MAX 12
#define ITEMS_MAX 1000
#define MANY_ITEMS 20

struct attempt {
    struct inventor *inventor;
    json_t *parts;
    int level;
    int number;
};

static json_t *invent_at(struct inventor *inventor, const json_t *schema, int level);

static json_t *give_up(struct inventor *inventor, const char *why)
{
    inventor->why = inventor->why ?: why;
    return NULL;
}

/* The part that makes a discriminator name the branch. */
static json_t *naming(const json_t *discriminator, const json_t *branch)
{
    const char *reference = tree_text(branch, "$ref");
    const char *own = strrchr(reference, '/');
    const char *property = tree_text(discriminator, "propertyName");
    if (!own || !*property)
        return NULL;
    const char *name = ++own;
    FOR_MEMBERS (key, target, json_object_get(discriminator, "mapping"))
        if (tree_lists(target, reference) || tree_lists(target, own))
            name = key;
    return json_pack("{s{s{ss}} s[s]}", "properties", property, "const", name, "required",
                     property);
}

static bool flatten(struct attempt *attempt, const json_t *schema, int level)
{
    struct inventor *inventor = attempt->inventor;
    if (!json_is_object(schema))
        return !json_is_false(schema);
    if (level > PARTS_MAX || json_array_size(attempt->parts) > PARTS_MAX)
        return give_up(inventor, "a schema is made of itself, or of more than 128 others");
    const json_t *target = description_target(inventor->description, schema);
    if (!target || !inventor->description->is_3_0)
        json_array_append(attempt->parts, (json_t *)schema);
    else
        return flatten(attempt, target, level + 1);
    bool is_flat = flatten(attempt, target, level + 1);
    FOR_ITEMS (part, json_object_get(schema, "allOf"))
        is_flat = is_flat && flatten(attempt, part, level + 1);
    for (int i = 0; i < 2; i++) {
        const json_t *branch =
            dice_item(inventor->dice, json_object_get(schema, i ? "anyOf" : "oneOf"));
        if (attempt->number < TRIES / 2)
            json_array_append_new(attempt->parts,
                                  naming(json_object_get(schema, "discriminator"), branch));
        is_flat = is_flat && flatten(attempt, branch, level + 1);
    }
    if (!is_flat || !json_object_get(schema, "if"))
        return is_flat;
    return dice_one_in(inventor->dice, 2)
               ? flatten(attempt, json_object_get(schema, "else"), level + 1)
               : flatten(attempt, json_object_get(schema, "if"), level + 1) &&
                     flatten(attempt, json_object_get(schema, "then"), level + 1);
}

static const json_t *first_keyword(const json_t *parts, const char *keyword)
{
    FOR_ITEMS (part, parts)
        if (json_object_get(part, keyword))
            return json_object_get(part, keyword);
    return NULL;
}

/* Takes over `schemas`, which all apply. */
static json_t *invent_part(struct attempt *attempt, json_t *schemas)
{
    json_t *schema = must(json_pack("{so}", "allOf", schemas));
    json_t *value = invent_at(attempt->inventor, schema, attempt->level + 1);
    json_decref(schema);
    return value;
}

static json_t *item_schemas(const json_t *parts, size_t index, size_t count)
{
    json_t *schemas = must(json_array());
    FOR_ITEMS (part, parts) {
        json_array_append(schemas, json_array_get(json_object_get(part, "prefixItems"), index)
                                       ?: json_object_get(part, "items"));
        if ((double)(count - index) <=
            (json_number_value(json_object_get(part, "minContains")) ?: 1))
            json_array_append(schemas, json_object_get(part, "contains"));
    }
    return schemas;
}

static bool holds_value(const json_t *array, const json_t *value)
{
    FOR_ITEMS (item, array)
        if (json_equal(item, value))
            return true;
    return false;
}

static json_t *invent_array(struct attempt *attempt)
{
    struct inventor *inventor = attempt->inventor;
    struct span_of_counts span = invent_counts(attempt->parts, "minItems", "maxItems");
    span.low = greatest(span.low, invent_counts(attempt->parts, "minContains", "").low
                                      ?: inventor->medium != MEDIUM_JSON ||
                                             first_keyword(attempt->parts, "contains"));
    size_t counts[] = {0, 1, 1, 2, 3, attempt->level > 1 ? 2 : MANY_ITEMS};
    size_t count = attempt->level >= OPTIONAL_LEVELS ? 0
                   : inventor->is_plain              ? 1
                                                     : DICE_PICK(inventor->dice, counts);
    count = least(greatest(count, span.low), span.high);
    if (count > ITEMS_MAX)
        return give_up(inventor, "an array needs more than 1000 items");
    bool is_unique = json_is_true(first_keyword(attempt->parts, "uniqueItems"));
    bool was_plain = inventor->is_plain;
    json_t *array = must(json_array());
    for (size_t tries = 0; json_array_size(array) < count && tries < count * TRIES; tries++) {
        json_t *item =
            invent_part(attempt, item_schemas(attempt->parts, json_array_size(array), count));
        if (!item)
            break;
        if (!is_unique || !holds_value(array, item))
            json_array_append(array, item);
        json_decref(item);
        inventor->is_plain &= !is_unique;
    }
    inventor->is_plain = was_plain;
    return array;
}

static json_t *property_schemas(const json_t *parts, const char *name)
{
    json_t *schemas = must(json_array());
    FOR_ITEMS (part, parts) {
        size_t before = json_array_size(schemas);
        json_array_append(schemas, json_object_get(json_object_get(part, "properties"), name));
        FOR_MEMBERS (pattern, schema, json_object_get(part, "patternProperties"))
            if (regex_matches(pattern, name))
                json_array_append(schemas, schema);
        if (json_array_size(schemas) == before)
            json_array_append(schemas, json_object_get(part, "additionalProperties"));
    }
    return schemas;
}

/* False if no value was found. */
static bool add_property(struct attempt *attempt, json_t *object, const char *name)
{
    struct inventor *inventor = attempt->inventor;
    if (!name || json_object_get(object, name))
        return true;
    json_t *schema = must(json_pack("{so}", "allOf", property_schemas(attempt->parts, name)));
    bool is_added =
        schema_withholds(inventor->description, schema, NULL, UP) ||
        json_object_set_new(object, name, invent_at(inventor, schema, attempt->level + 1)) == 0;
    json_decref(schema);
    FOR_ITEMS (part, json_object_get(object, name) ? attempt->parts : NULL)
        FOR_ITEMS (other, json_object_get(json_object_get(part, "dependentRequired"), name))
            is_added &= add_property(attempt, object, json_string_value(other));
    return is_added;
}

/* One whose name the description leaves open. */
static void add_free_property(struct attempt *attempt, json_t *object)
{
    const char *pattern = json_object_iter_key(
        json_object_iter((json_t *)first_keyword(attempt->parts, "patternProperties")));
    json_t *name =
        invent_part(attempt, must(json_pack("[{ss ss} O*]", "type", "string", "pattern",
                                            pattern
                                                ?: first_keyword(attempt->parts, "propertyNames")
                                                   ? ""
                                                   : "^key[a-z]{3}$",
                                            first_keyword(attempt->parts, "propertyNames"))));
    add_property(attempt, object, json_string_value(name));
    json_decref(name);
}

static json_t *invent_object(struct attempt *attempt)
{
    struct inventor *inventor = attempt->inventor;
    struct span_of_counts span = invent_counts(attempt->parts, "minProperties", "maxProperties");
    span.low = greatest(span.low, inventor->medium != MEDIUM_JSON);
    json_t *object = must(json_object());
    FOR_ITEMS (part, attempt->parts)
        FOR_ITEMS (name, json_object_get(part, "required"))
            if (!add_property(attempt, object, json_string_value(name)))
                return object;
    /* None of the optional ones, all of them, or some. */
    uint64_t quarters = attempt->level >= OPTIONAL_LEVELS ? 0
                        : inventor->is_plain              ? 4
                                                          : dice_below(inventor->dice, 5);
    for (int pass = 0; pass < 2; pass++)
        FOR_ITEMS (part, attempt->parts)
            FOR_MEMBERS (name, schema, json_object_get(part, "properties"))
                if (pass ? json_object_size(object) < span.low
                         : json_object_size(object) < span.high &&
                               inventor->effort < EFFORT_MAX / 4 &&
                               dice_below(inventor->dice, 4) < quarters)
                    add_property(attempt, object, name);
    bool is_open = json_is_object(first_keyword(attempt->parts, "additionalProperties")) ||
                   first_keyword(attempt->parts, "patternProperties");
    if (is_open && quarters > 1 && inventor->medium == MEDIUM_JSON)
        span.low = greatest(span.low, least(json_object_size(object) + 1, span.high));
    for (size_t tries = 0;
         json_object_size(object) < span.low && tries < least(2 * span.low, ITEMS_MAX); tries++)
        add_free_property(attempt, object);
    return object;
}

/* What a schema with no `type` means, by its other keywords. */
static unsigned implied_kinds(const json_t *parts)
{
    static const struct {
        const char *keywords;
        unsigned kinds;
    } hints[] = {{"[pP]roperties$|^required$", KIND_OBJECT},
                 {"[iI]tems$|^contains$", KIND_ARRAY},
                 {"Length$|^pattern$|^format$", KIND_STRING},
                 {"imum$|^multipleOf$", KIND_INTEGER | KIND_FRACTION}};
    for (size_t i = 0; i < sizeof hints / sizeof *hints; i++)
        FOR_ITEMS (part, parts)
            FOR_MEMBERS (keyword, value, part)
                if (regex_matches(hints[i].keywords, keyword))
                    return hints[i].kinds;
    return KIND_BOOLEAN | KIND_INTEGER | KIND_STRING;
}

static unsigned choose_kind(struct attempt *attempt)
{
    struct inventor *inventor = attempt->inventor;
    unsigned kinds = KIND_ANY;
    FOR_ITEMS (part, attempt->parts)
        kinds &= schema_kinds(inventor->description, part);
    if (kinds == KIND_ANY && attempt->number < TRIES / 2)
        kinds = implied_kinds(attempt->parts);
    bool may_be_null = (kinds & KIND_NULL) && inventor->medium == MEDIUM_JSON &&
                       first_keyword(attempt->parts, "type");
    kinds &= ~(unsigned)KIND_NULL;
    if (may_be_null && (!kinds || attempt->level >= OPTIONAL_LEVELS ||
                        (!inventor->is_plain && dice_one_in(inventor->dice, 4))))
        return KIND_NULL;
    for (uint64_t left = dice_below(inventor->dice, (uint64_t)__builtin_popcount(kinds)); left;
         left--)
        kinds &= kinds - 1;
    return kinds & -kinds;
}

/* One that the description gives, or NULL. Its examples know of ids that exist. */
static const json_t *given_value(struct attempt *attempt)
{
    struct inventor *inventor = attempt->inventor;
    const json_t *parts = attempt->parts;
    const json_t *example = first_keyword(parts, "example")
                                ?: dice_item(inventor->dice, first_keyword(parts, "examples")) ?: first_keyword(parts, "default");
    if (example && !attempt->number && (inventor->is_plain || dice_one_in(inventor->dice, 4)))
        return example;
    const json_t *shortest = NULL;
    FOR_ITEMS (part, parts) {
        const json_t *choices = json_object_get(part, "enum");
        if (choices && (!shortest || json_array_size(choices) < json_array_size(shortest)))
            shortest = choices;
    }
    return first_keyword(parts, "const") ?: dice_item(inventor->dice, shortest);
}

static json_t *guess(struct attempt *attempt)
{
    const json_t *given = given_value(attempt);
    if (given)
        return must(json_deep_copy(given));
    unsigned kind = choose_kind(attempt);
    switch (kind) {
    case KIND_NULL:
        return json_null();
    case KIND_BOOLEAN:
        return json_boolean(dice_one_in(attempt->inventor->dice, 2));
    case KIND_INTEGER:
    case KIND_FRACTION:
        return invent_number(attempt->inventor, attempt->parts, kind == KIND_INTEGER);
    case KIND_STRING:
        return invent_string(attempt->inventor, attempt->parts);
    case KIND_ARRAY:
        return invent_array(attempt);
    case KIND_OBJECT:
        return invent_object(attempt);
    default:
        return NULL;
    }
}

static json_t *invent_at(struct inventor *inventor, const json_t *schema, int level)
{
    if (level > LEVELS_MAX)
        return give_up(inventor, "a value would be nested more than 12 levels deep");
    bool was_plain = inventor->is_plain;
    struct attempt attempt = {inventor, must(json_array()), level, 0};
    json_t *value = NULL;
    enum fit fit = FIT_NO;
    /* What fails deep down would be tried again at each level above. */
    int tries = level > OPTIONAL_LEVELS ? TRIES / 4 : TRIES;
    for (; fit == FIT_NO && attempt.number < tries && inventor->effort++ < EFFORT_MAX;
         attempt.number++) {
        json_decref(value);
        json_array_clear(attempt.parts);
        inventor->is_plain = was_plain && attempt.number < 2;
        value = flatten(&attempt, schema, 0) ? guess(&attempt) : NULL;
        fit = value ? schema_check(inventor->description, schema, value, UP, NULL) : FIT_NO;
    }
    inventor->is_plain = was_plain;
    bool has_pattern = first_keyword(attempt.parts, "pattern");
    json_decref(attempt.parts);
    if (fit == FIT_YES) {
        inventor->why = NULL;
        return value;
    }
    json_decref(value);
    return give_up(inventor, fit == FIT_UNSURE ? "a schema cannot be checked"
                             : has_pattern     ? "no text was found for a pattern"
                                               : "no value was found for a schema");
}

json_t *invent(struct inventor *inventor, const json_t *schema)
{
    return invent_at(inventor, schema, 0);
}
