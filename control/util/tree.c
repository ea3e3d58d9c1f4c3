#include "control/util/tree.h"

#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>

bool tree_lists(const json_t *value, const char *text)
{
    FOR_ITEMS (item, value)
        if (json_is_string(item) && tree_lists(item, text))
            return true;
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

json_t *tree_branch(json_t *object, const char *name)
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, must(json_object()));
    return json_object_get(object, name);
}

void tree_count(json_t *object, const char *name, json_int_t count)
{
    json_object_set_new(object, name,
                        json_integer(json_integer_value(json_object_get(object, name)) + count));
}

json_t *tree_at(const json_t *root, const char *pointer)
{
    json_t *node = (json_t *)root;
    char *name = allocate(strlen(pointer) + 1, 1);
    while (node && *pointer == '/') {
        char *end = name;
        for (pointer++; *pointer && *pointer != '/'; pointer++)
            *end++ = *pointer != '~' || !pointer[1] ? *pointer : *++pointer == '1' ? '/' : '~';
        *end = '\0';
        uint64_t index;
        node = json_is_array(node) && text_to_number(name, &index) ? json_array_get(node, index)
                                                                   : json_object_get(node, name);
    }
    free(name);
    return *pointer ? NULL : node;
}

/* Takes over `rest`. */
static char *step_before(const char *name, char *rest)
{
    char *pointer = allocate(2 * strlen(name) + strlen(rest) + 2, 1);
    char *end = stpcpy(pointer, "/");
    for (; *name; name++)
        end = *name == '/'   ? stpcpy(end, "~1")
              : *name == '~' ? stpcpy(end, "~0")
                             : mempcpy(end, name, 1);
    stpcpy(end, rest);
    free(rest);
    return pointer;
}

char *tree_place(const json_t *root, const json_t *node)
{
    char *rest;
    if (root == node)
        return must(strdup(""));
    FOR_MEMBERS (name, value, root)
        if ((rest = tree_place(value, node)))
            return step_before(name, rest);
    FOR_ITEMS (item, root)
        if ((rest = tree_place(item, node))) {
            char name[24];
            snprintf(name, sizeof name, "%zu", item_index);
            return step_before(name, rest);
        }
    return NULL;
}

json_t *tree_take_text(char *text)
{
    json_t *string = must(json_string_nocheck(text));
    free(text);
    return string;
}
