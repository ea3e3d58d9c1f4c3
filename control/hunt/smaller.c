#include "control/hunt/smaller.h"

#include "control/openapi/schema.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#include <math.h>
#include <stdlib.h>

/* Each of these counts `*way` down by the ways that it passes over. */
static json_t *smaller(const json_t *value, size_t *way);

/* The sizes below one, upwards: 0, 1, its root, and then ever nearer to it. False after the last.
 */
static bool smaller_size(uint64_t size, size_t *way, uint64_t *result)
{
    uint64_t firsts[] = {0, 1, (uint64_t)sqrt((double)size)};
    uint64_t next = 0;
    for (unsigned i = 0; i < 3 + 63; i++) {
        *result = i < 3 ? firsts[i] : size - (size >> (i - 2));
        if (*result < next || *result >= size)
            continue;
        if (!(*way)--)
            return true;
        next = *result + 1;
    }
    return false;
}

static json_t *smaller_number(const json_t *value, size_t *way)
{
    double number = json_number_value(value);
    if (json_is_real(value))
        return (*way)-- ? NULL : json_integer(fabs(number) < 0x1p62 ? (json_int_t)number : 0);
    json_int_t whole = json_integer_value(value);
    uint64_t size;
    if (smaller_size(whole < 0 ? -(uint64_t)whole : (uint64_t)whole, way, &size))
        return json_integer(whole < 0 ? -(json_int_t)size : (json_int_t)size);
    return whole < 0 && whole > INT64_MIN && !(*way)-- ? json_integer(-whole) : NULL;
}

static size_t offset_of(const char *text, size_t length)
{
    size_t offset = 0;
    while (length)
        length -= (text[++offset] & 0xc0) != 0x80;
    return offset;
}

/* Its start, its end, or as many plain letters. */
static json_t *smaller_string(const json_t *value, size_t *way)
{
    const char *text = json_string_value(value);
    size_t length = schema_length(text, strlen(text));
    uint64_t kept;
    if (smaller_size(length, way, &kept))
        return json_stringn(text, offset_of(text, kept));
    if (smaller_size(length - !!length, way, &kept))
        return json_string(text + offset_of(text, length - kept - 1));
    if (length > 1 && !(*way)--)
        return json_string(text + offset_of(text, 1));
    if (!text[strspn(text, "a")] || (*way)--)
        return NULL;
    return tree_take_text(memset(allocate(length + 1, 1), 'a', length));
}

/* The array or object without its parts from `start` up to `end`. */
static json_t *without(const json_t *value, size_t start, size_t end)
{
    json_t *rest = must(json_copy((json_t *)value));
    for (size_t i = end; json_is_array(value) && i > start; i--)
        json_array_remove(rest, i - 1);
    size_t index = 0;
    FOR_MEMBERS (name, member, value) {
        if (index >= start && index < end)
            json_object_del(rest, name);
        index++;
    }
    return rest;
}

static json_t *smaller_collection(const json_t *value, size_t *way)
{
    size_t count = json_array_size(value) + json_object_size(value);
    for (size_t chunk = count; chunk; chunk /= 2)
        for (size_t start = 0; start < count; start += chunk)
            if (!(*way)--)
                return without(value, start, least(start + chunk, count));
    json_t *part, *copy;
    FOR_ITEMS (item, value)
        if ((part = smaller(item, way))) {
            json_array_set_new(copy = without(value, 0, 0), item_index, part);
            return copy;
        }
    FOR_MEMBERS (name, member, value)
        if ((part = smaller(member, way))) {
            json_object_set_new(copy = without(value, 0, 0), name, part);
            return copy;
        }
    return NULL;
}

static json_t *smaller(const json_t *value, size_t *way)
{
    if (json_is_true(value))
        return (*way)-- ? NULL : json_false();
    return json_is_number(value)   ? smaller_number(value, way)
           : json_is_string(value) ? smaller_string(value, way)
                                   : smaller_collection(value, way);
}

json_t *smaller_value(const json_t *value, size_t way)
{
    return smaller(value, &way);
}
