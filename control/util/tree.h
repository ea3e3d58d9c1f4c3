/* Small questions about JSON values. Each takes NULL, or a value of another type, as an empty one.
 */
#ifndef SNAG_CONTROL_UTIL_TREE_H
#define SNAG_CONTROL_UTIL_TREE_H

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#define FOR_ITEMS(item, array)                                                                     \
    for (size_t item##_index = 0, item##_once = 1;                                                 \
         item##_once && item##_index < json_array_size(array); item##_index++)                     \
        for (json_t *item = (item##_once = 0, json_array_get(array, item##_index));                \
             (void)item, !item##_once; item##_once = 1)

#define FOR_MEMBERS(name, value, object)                                                           \
    for (const char *name = json_object_iter_key(json_object_iter((json_t *)(object))),            \
                    *name##_once = "";                                                             \
         name##_once && name; name = json_object_iter_key(json_object_iter_next(                   \
                                  (json_t *)(object), json_object_key_to_iter(name))))             \
        for (json_t *value =                                                                       \
                 (name##_once = NULL, json_object_iter_value(json_object_key_to_iter(name)));      \
             (void)value, !name##_once; name##_once = "")

/* A member's text, or "". */
static inline const char *tree_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name)) ?: "";
}

static inline bool tree_says(const json_t *object, const char *name, const char *text)
{
    return strcmp(tree_text(object, name), text) == 0;
}

static inline bool tree_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

/* Whether the value is that text, or an array that holds it. */
bool tree_lists(const json_t *value, const char *text);

/* The member, which is first made as an empty object if it is missing. Borrowed. */
json_t *tree_branch(json_t *object, const char *name);

/* Adds to a member that counts. */
void tree_count(json_t *object, const char *name, json_int_t count);

/* What a JSON pointer such as /a/0 leads to, or NULL. Borrowed. */
json_t *tree_at(const json_t *root, const char *pointer);

/* The pointer to that very object or array, for free(); or NULL. */
char *tree_place(const json_t *root, const json_t *node);

/* A string that takes over `text`, which need not be UTF-8. */
json_t *tree_take_text(char *text);

#endif
