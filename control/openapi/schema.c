#include "control/openapi/schema.h"

#include "control/openapi/formats.h"
#include "control/openapi/regex.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#include <math.h>
#include <stdlib.h>

#define LEVELS_MAX 400
#define STEPS_MAX 2000000
#define LOOKS_MAX 200 /* for readOnly or writeOnly */

struct checker {
    const struct description *description;
    enum direction direction;
    unsigned level;
    size_t steps;
    bool is_unsure;
    /* The last keyword that failed, and the pointer to its value. */
    const char *keyword;
    const json_t *schema;
    char place[200];
};

/* One value under check. */
struct instance {
    const json_t *value;
    const json_t *outer; /* its outermost schema */
    json_t *evaluated;   /* its names or indexes that a keyword has covered; NULL if none asks */
};

static bool fits(struct checker *checker, const json_t *schema, struct instance instance);

static bool holds(struct checker *checker, const json_t *schema, const char *keyword, bool does)
{
    if (!does) {
        checker->keyword = keyword;
        checker->schema = schema;
        *checker->place = '\0';
    }
    return does;
}

static long double number_of(const json_t *value)
{
    return json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value);
}

static unsigned kind_of(const json_t *value)
{
    if (json_is_number(value))
        return number_of(value) == floorl(number_of(value)) ? KIND_INTEGER : KIND_FRACTION;
    return json_is_string(value)   ? KIND_STRING
           : json_is_array(value)  ? KIND_ARRAY
           : json_is_object(value) ? KIND_OBJECT
           : json_is_null(value)   ? KIND_NULL
                                   : KIND_BOOLEAN;
}

unsigned schema_kinds(const struct description *description, const json_t *schema)
{
    static const char *const names[] = {"null",   "boolean", "integer", "number",
                                        "string", "array",   "object"};
    const json_t *type = json_object_get(schema, "type");
    if (!type)
        return KIND_ANY;
    unsigned kinds = description->is_3_0 && tree_flag(schema, "nullable") ? KIND_NULL : 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        kinds |= (unsigned)tree_lists(type, names[i]) << i;
    return kinds & KIND_FRACTION ? kinds | KIND_INTEGER : kinds;
}

/* Unlike json_equal, it takes 1 and 1.0 for the same. */
static bool are_equal(const json_t *one, const json_t *other)
{
    if (json_is_number(one) && json_is_number(other))
        return number_of(one) == number_of(other) ||
               (json_typeof(one) != json_typeof(other) &&
                json_number_value(one) == json_number_value(other));
    if (!json_array_size(one) && !json_object_size(one))
        return json_equal(one, other);
    bool are = json_array_size(one) == json_array_size(other) &&
               json_object_size(one) == json_object_size(other);
    FOR_ITEMS (item, one)
        are = are && are_equal(item, json_array_get(other, item_index));
    FOR_MEMBERS (name, member, one)
        are = are && are_equal(member, json_object_get(other, name));
    return are;
}

static bool is_among(const json_t *value, const json_t *array, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (are_equal(value, json_array_get(array, i)))
            return true;
    return false;
}

static void tighten(struct bound *bound, int sign, long double value, bool is_exclusive)
{
    if (sign * value > sign * bound->value || (value == bound->value && is_exclusive))
        *bound = (struct bound){value, is_exclusive};
}

static void narrow_side(const json_t *schema, const char *name, const char *exclusive_name,
                        struct bound *bound, int sign)
{
    const json_t *value = json_object_get(schema, name);
    const json_t *exclusive = json_object_get(schema, exclusive_name);
    if (json_is_number(value))
        tighten(bound, sign, number_of(value), json_is_true(exclusive));
    if (json_is_number(exclusive))
        tighten(bound, sign, number_of(exclusive), true);
}

void schema_narrow(const json_t *schema, struct bound *low, struct bound *high)
{
    narrow_side(schema, "minimum", "exclusiveMinimum", low, 1);
    narrow_side(schema, "maximum", "exclusiveMaximum", high, -1);
    int bits = tree_says(schema, "format", "int32")   ? 31
               : tree_says(schema, "format", "int64") ? 63
                                                      : 0;
    if (bits) {
        tighten(low, 1, -ldexpl(1, bits), false);
        tighten(high, -1, ldexpl(1, bits) - 1, false);
    }
}

/* A response's large integers have been rounded, and so has any quotient. */
static bool number_fits(struct checker *checker, const json_t *schema, const json_t *value)
{
    struct bound low = {-INFINITY, false};
    struct bound high = {INFINITY, false};
    schema_narrow(schema, &low, &high);
    long double number = number_of(value);
    bool is_lenient = checker->direction == DOWN;
    long double slack = is_lenient && fabsl(number) > 0x1p53 ? fabsl(number) * 0x1p-52 : 0;
    bool is_over = high.is_exclusive ? number - slack >= high.value : number - slack > high.value;
    bool is_under = low.is_exclusive ? number + slack <= low.value : number + slack < low.value;
    const char *keyword = is_over ? "maximum" : "minimum";
    if (!json_object_get(schema, keyword))
        keyword = is_over ? "exclusiveMaximum" : "exclusiveMinimum";
    const json_t *step = json_object_get(schema, "multipleOf");
    double share = json_number_value(step) > 0 ? (double)number / json_number_value(step) : 0;
    bool is_multiple = json_is_integer(value) && json_integer_value(step) > 0 && !slack
                           ? json_integer_value(value) % json_integer_value(step) == 0
                           : fabs(share - round(share)) <= (is_lenient ? 1e-9 * fabs(share) : 0);
    return holds(checker, schema, json_object_get(schema, keyword) ? keyword : "format",
                 !is_over && !is_under) &&
           holds(checker, schema, "multipleOf", is_multiple);
}

static bool count_fits(struct checker *checker, const json_t *schema, const char *low,
                       const char *high, size_t count)
{
    const json_t *most = json_object_get(schema, high);
    return holds(checker, schema, low,
                 (double)count >= json_number_value(json_object_get(schema, low))) &&
           holds(checker, schema, high, !most || (double)count <= json_number_value(most));
}

size_t schema_length(const char *text, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < size; i++)
        length += (text[i] & 0xc0) != 0x80;
    return length;
}

static bool matches(struct checker *checker, const char *pattern, struct text text)
{
    enum regex_result result = *pattern ? regex_search(pattern, text) : REGEX_MATCHES;
    checker->is_unsure |= result == REGEX_UNSURE;
    return result != REGEX_MISSES;
}

static bool string_fits(struct checker *checker, const json_t *schema, const json_t *value)
{
    struct text text = {json_string_value(value), json_string_length(value)};
    const struct format *format = format_find(tree_text(schema, "format"));
    return count_fits(checker, schema, "minLength", "maxLength",
                      schema_length(text.data, text.size)) &&
           holds(checker, schema, "pattern",
                 matches(checker, tree_text(schema, "pattern"), text)) &&
           holds(checker, schema, "format", !format || matches(checker, format->accepts, text));
}

/* Of the item or the property with that name. `subschema` may be NULL. */
static bool part_fits(struct checker *checker, const json_t *subschema, struct instance whole,
                      const char *name, const json_t *part)
{
    if (subschema && whole.evaluated)
        json_object_set_new_nocheck(whole.evaluated, name, json_true());
    if (fits(checker, subschema, (struct instance){part, subschema, NULL}))
        return true;
    char inner[sizeof checker->place];
    memcpy(inner, checker->place, sizeof inner);
    snprintf(checker->place, sizeof checker->place, "/%.48s%.150s", name, inner);
    return false;
}

static bool item_fits(struct checker *checker, const json_t *subschema, struct instance whole,
                      size_t index)
{
    char name[24];
    snprintf(name, sizeof name, "%zu", index);
    return part_fits(checker, subschema, whole, name, json_array_get(whole.value, index));
}

static bool array_fits(struct checker *checker, const json_t *schema, struct instance array)
{
    const json_t *contains = json_object_get(schema, "contains");
    bool is_unique = tree_flag(schema, "uniqueItems");
    size_t found = 0;
    FOR_ITEMS (item, array.value) {
        const json_t *subschema = json_array_get(json_object_get(schema, "prefixItems"), item_index)
                                      ?: json_object_get(schema, "items");
        is_unique &= (checker->steps += is_unique ? item_index / 16 : 0) < STEPS_MAX;
        if (!item_fits(checker, subschema, array, item_index) ||
            !holds(checker, schema, "uniqueItems",
                   !is_unique || !is_among(item, array.value, item_index)))
            return false;
        if (contains && fits(checker, contains, (struct instance){item, contains, NULL}))
            found += item_fits(checker, json_true(), array, item_index);
    }
    return count_fits(checker, schema, "minItems", "maxItems", json_array_size(array.value)) &&
           (!contains ||
            (holds(checker, schema, "contains", found || json_object_get(schema, "minContains")) &&
             count_fits(checker, schema, "minContains", "maxContains", found)));
}

/* With a `name`, whether that property of the schema has the flag. Without, whether it has itself.
 */
static bool has_flag(const struct description *description, const json_t *schema, const char *name,
                     const char *flag, int *looks)
{
    if (!schema || ++*looks > LOOKS_MAX)
        return false;
    bool has =
        name ? has_flag(description, json_object_get(json_object_get(schema, "properties"), name),
                        NULL, flag, looks)
             : tree_flag(schema, flag);
    FOR_ITEMS (part, json_object_get(schema, "allOf"))
        has = has || has_flag(description, part, name, flag, looks);
    return has || has_flag(description, description_target(description, schema), name, flag, looks);
}

bool schema_withholds(const struct description *description, const json_t *schema, const char *name,
                      enum direction direction)
{
    return has_flag(description, schema, name, direction == UP ? "readOnly" : "writeOnly",
                    &(int){0});
}

static bool has_all(struct checker *checker, const json_t *schema, struct instance object,
                    const json_t *names)
{
    FOR_ITEMS (item, names) {
        const char *name = json_string_value(item);
        if (name && !json_object_get(object.value, name) &&
            !schema_withholds(checker->description, schema, name, checker->direction) &&
            !schema_withholds(checker->description, object.outer, name, checker->direction))
            return false;
    }
    return true;
}

static bool property_fits(struct checker *checker, const json_t *schema, struct instance object,
                          const char *name)
{
    const json_t *member = json_object_get(object.value, name);
    const json_t *own = json_object_get(json_object_get(schema, "properties"), name);
    bool is_known = own;
    FOR_MEMBERS (pattern, subschema, json_object_get(schema, "patternProperties")) {
        bool applies = matches(checker, pattern, (struct text){name, strlen(name)});
        if (applies && !part_fits(checker, subschema, object, name, member))
            return false;
        is_known |= applies;
    }
    const json_t *naming = json_object_get(schema, "propertyNames");
    json_t *key = naming ? json_string_nocheck(name) : NULL;
    bool is_well_named = fits(checker, naming, (struct instance){key, naming, NULL});
    json_decref(key);
    return holds(checker, schema, "propertyNames", is_well_named) &&
           holds(checker, schema, "readOnly",
                 checker->direction == DOWN || !own ||
                     !schema_withholds(checker->description, own, NULL, UP)) &&
           part_fits(checker, is_known ? own : json_object_get(schema, "additionalProperties"),
                     object, name, member) &&
           holds(checker, schema, "dependentRequired",
                 has_all(checker, schema, object,
                         json_object_get(json_object_get(schema, "dependentRequired"), name))) &&
           fits(checker, json_object_get(json_object_get(schema, "dependentSchemas"), name),
                object);
}

static bool object_fits(struct checker *checker, const json_t *schema, struct instance object)
{
    FOR_MEMBERS (name, member, object.value)
        if (!property_fits(checker, schema, object, name))
            return false;
    return holds(checker, schema, "required",
                 has_all(checker, schema, object, json_object_get(schema, "required"))) &&
           count_fits(checker, schema, "minProperties", "maxProperties",
                      json_object_size(object.value));
}

static size_t count_fitting(struct checker *checker, const json_t *branches,
                            struct instance instance)
{
    size_t count = 0;
    FOR_ITEMS (branch, branches)
        count += fits(checker, branch, instance);
    return count;
}

/* A discriminator settles which of several branches a response means. */
static bool branches_fit(struct checker *checker, const json_t *schema, struct instance instance)
{
    FOR_ITEMS (part, json_object_get(schema, "allOf"))
        if (!fits(checker, part, instance))
            return false;
    const json_t *any = json_object_get(schema, "anyOf");
    const json_t *one = json_object_get(schema, "oneOf");
    const json_t *not = json_object_get(schema, "not");
    const json_t *condition = json_object_get(schema, "if");
    size_t count = count_fitting(checker, one, instance);
    bool is_settled =
        count && checker->direction == DOWN && json_object_get(schema, "discriminator");
    return holds(checker, schema, "oneOf", !one || count == 1 || is_settled) &&
           holds(checker, schema, "anyOf", !any || count_fitting(checker, any, instance)) &&
           holds(checker, schema, "not",
                 !not || !fits(checker, not, (struct instance){instance.value, not, NULL})) &&
           (!condition ||
            fits(checker,
                 json_object_get(schema, fits(checker, condition, instance) ? "then" : "else"),
                 instance));
}

static bool rest_fits(struct checker *checker, const json_t *subschema, struct instance instance)
{
    FOR_MEMBERS (name, member, instance.value)
        if (!json_object_get(instance.evaluated, name) &&
            !part_fits(checker, subschema, instance, name, member))
            return false;
    FOR_ITEMS (item, instance.value) {
        char name[24];
        snprintf(name, sizeof name, "%zu", item_index);
        if (!json_object_get(instance.evaluated, name) &&
            !part_fits(checker, subschema, instance, name, item))
            return false;
    }
    return true;
}

static bool keywords_fit(struct checker *checker, const json_t *schema, struct instance instance)
{
    const json_t *value = instance.value;
    const json_t *target = description_target(checker->description, schema);
    if (json_is_null(value) && checker->direction == DOWN && tree_flag(schema, "nullable"))
        return true;
    if (!fits(checker, target, instance))
        return false;
    if (target && checker->description->is_3_0)
        return true;
    checker->is_unsure |=
        json_object_get(schema, "$dynamicRef") || json_object_get(schema, "$recursiveRef");
    const json_t *choices = json_object_get(schema, "enum");
    const json_t *constant = json_object_get(schema, "const");
    return holds(checker, schema, "type",
                 schema_kinds(checker->description, schema) & kind_of(value)) &&
           holds(checker, schema, "enum",
                 !choices || is_among(value, choices, json_array_size(choices))) &&
           holds(checker, schema, "const", !constant || are_equal(value, constant)) &&
           (!json_is_number(value) || number_fits(checker, schema, value)) &&
           (!json_is_string(value) || string_fits(checker, schema, value)) &&
           (!json_is_array(value) || array_fits(checker, schema, instance)) &&
           (!json_is_object(value) || object_fits(checker, schema, instance)) &&
           branches_fit(checker, schema, instance);
}

static bool fits(struct checker *checker, const json_t *schema, struct instance instance)
{
    if (!json_is_object(schema))
        return holds(checker, NULL, NULL, !json_is_false(schema));
    if (checker->level == LEVELS_MAX)
        checker->steps = STEPS_MAX;
    if (++checker->steps > STEPS_MAX)
        return checker->is_unsure = true;
    const json_t *rest = json_object_get(
        schema, json_is_array(instance.value) ? "unevaluatedItems" : "unevaluatedProperties");
    json_t *outer_evaluated = instance.evaluated;
    instance.evaluated = rest || outer_evaluated ? must(json_object()) : NULL;
    checker->level++;
    bool does =
        keywords_fit(checker, schema, instance) && (!rest || rest_fits(checker, rest, instance));
    checker->level--;
    if (does && outer_evaluated)
        json_object_update(outer_evaluated, instance.evaluated);
    json_decref(instance.evaluated);
    return does;
}

static void explain(const struct checker *checker, struct misfit *misfit)
{
    const char *place = *checker->place ? checker->place : "the value";
    const json_t *demand =
        checker->keyword ? json_object_get(checker->schema, checker->keyword) : NULL;
    char *text = demand ? json_text_write(demand, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) : NULL;
    if (text)
        snprintf(misfit->text, sizeof misfit->text, "%s breaks %s: %.200s", place, checker->keyword,
                 text);
    else
        snprintf(misfit->text, sizeof misfit->text, "%s is not allowed", place);
    free(text);
}

enum fit schema_check(const struct description *description, const json_t *schema,
                      const json_t *value, enum direction direction, struct misfit *misfit)
{
    struct checker checker = {.description = description, .direction = direction};
    bool does = fits(&checker, schema, (struct instance){value, schema, NULL});
    if (!does && misfit)
        explain(&checker, misfit);
    return checker.is_unsure ? FIT_UNSURE : does ? FIT_YES : FIT_NO;
}
