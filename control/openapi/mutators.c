#include "control/openapi/mutators.h"

#include "control/openapi/request.h"
#include "control/openapi/styles.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define SITES_MAX 500
#define MISSING_PROPERTY "snag_missing"

enum site_kind { SITE_PATH, SITE_PARAMETER, SITE_SCHEMA, SITE_KINDS };

struct change {
    const struct description *description;
    json_t *node;
    const char *to;
    json_t *old_paths;
};

struct mutator {
    const char *name;
    enum site_kind site;
    const char *words; /* a format, with %s for what it changes to, if it has a choice */
    /* What it can change the node to, as texts; the empty one where it has no choice. */
    void (*offer)(const struct description *description, const json_t *node, json_t *choices);
    void (*apply)(struct change *change);
};

static void offer_if(json_t *choices, bool applies, const char *choice)
{
    if (applies)
        json_array_append_new(choices, json_string(choice));
}

static bool has_type(const json_t *schema, const char *type)
{
    return tree_lists(json_object_get(schema, "type"), type);
}

static const char *path_of(const struct description *description, const json_t *item)
{
    FOR_MEMBERS (path, each, json_object_get(description->root, "paths"))
        if (each == item)
            return path;
    return NULL;
}

static void offer_extensions(const struct description *description, const json_t *item,
                             json_t *choices)
{
    static const char *const extensions[] = {".json", ".xml", ".tar.gz"};
    const char *path = path_of(description, item);
    for (size_t i = 0; path && !strpbrk(path, "?#") && path[strlen(path) - 1] != '/' &&
                       i < sizeof extensions / sizeof *extensions;
         i++) {
        char *longer = text_printf("%s%s", path, extensions[i]);
        offer_if(choices, !json_object_get(json_object_get(description->root, "paths"), longer),
                 extensions[i]);
        free(longer);
    }
}

static void extend_path(struct change *change)
{
    json_t *paths = json_object_get(change->description->root, "paths");
    const char *path = path_of(change->description, change->node);
    char *longer = text_printf("%s%s", path, change->to);
    json_object_set_new(change->old_paths, longer,
                        json_incref(json_object_get(change->old_paths, path)) ?: json_string(path));
    json_object_set(paths, longer, change->node);
    json_object_del(paths, path);
    free(longer);
}

static void offer_null(const struct description *description, const json_t *schema, json_t *choices)
{
    (void)description;
    bool applies = json_array_size(json_object_get(schema, "enum"));
    FOR_ITEMS (item, json_object_get(schema, "enum"))
        applies &= !json_is_null(item);
    offer_if(choices, applies, "");
}

static void add_null(struct change *change)
{
    json_t *type = json_object_get(change->node, "type");
    json_array_append_new(json_object_get(change->node, "enum"), json_null());
    if (change->description->is_3_0 && type)
        json_object_set_new(change->node, "nullable", json_true());
    else if (json_is_string(type))
        json_object_set_new(change->node, "type", json_pack("[Os]", type, "null"));
    else if (!tree_lists(type, "null"))
        json_array_append_new(type, json_string("null"));
}

static void offer_length(const struct description *description, const json_t *schema,
                         json_t *choices)
{
    (void)description;
    offer_if(choices,
             (has_type(schema, "array") || has_type(schema, "object")) &&
                 !json_object_get(schema, "maxLength"),
             "");
}

/* It means nothing there. Where no string below has one to give, it is 1. */
static void move_length(struct change *change)
{
    json_t *giver = json_object_get(change->node, "items");
    FOR_MEMBERS (name, property, json_object_get(change->node, "properties"))
        if (!json_object_get(giver, "maxLength"))
            giver = property;
    json_object_set_new(change->node, "maxLength",
                        json_incref(json_object_get(giver, "maxLength")) ?: json_integer(1));
    json_object_del(giver, "maxLength");
}

static void offer_styles(const struct description *description, const json_t *parameter,
                         json_t *choices)
{
    const json_t *schema = description_follow(description, json_object_get(parameter, "schema"));
    if (!schema || !style_of(parameter))
        return;
    bool is_deep = tree_says(parameter, "style", "deepObject");
    offer_if(choices, !is_deep, style_explodes(parameter) ? "explode=false" : "explode=true");
    for (const struct style *style = styles; style->name; style++) {
        bool suits = strstr(style->name, "Delimited") ? has_type(schema, "array")
                     : strstr(style->name, "Object")  ? has_type(schema, "object")
                                                      : true;
        if (suits && tree_says(parameter, "in", style->place) && style != style_of(parameter))
            json_array_append_new(choices, json_sprintf("style=%s", style->name));
    }
}

static void flip_style(struct change *change)
{
    const char *value = strchr(change->to, '=') + 1;
    bool is_style = *change->to == 's';
    if (is_style)
        json_object_set_new(change->node, "style", json_string(value));
    json_object_set_new(change->node, "explode",
                        json_boolean(is_style ? style_of(change->node)->explodes : *value == 't'));
}

static void offer_missing(const struct description *description, const json_t *schema,
                          json_t *choices)
{
    (void)description;
    offer_if(choices,
             has_type(schema, "object") &&
                 !json_is_false(json_object_get(schema, "additionalProperties")) &&
                 !tree_lists(json_object_get(schema, "required"), MISSING_PROPERTY),
             "");
}

static void require_missing(struct change *change)
{
    if (!json_object_get(change->node, "required"))
        json_object_set_new(change->node, "required", json_array());
    json_array_append_new(json_object_get(change->node, "required"), json_string(MISSING_PROPERTY));
}

static void offer_type(const struct description *description, const json_t *schema, json_t *choices)
{
    (void)description;
    bool is_free = !json_object_get(schema, "enum") && !json_object_get(schema, "const");
    offer_if(choices, is_free && tree_says(schema, "type", "integer"), "string");
    offer_if(choices, is_free && tree_says(schema, "type", "string"), "integer");
}

static void swap_type(struct change *change)
{
    static const char *const stale[] = {"format", "default", "example", "examples"};
    json_object_set_new(change->node, "type", json_string(change->to));
    for (size_t i = 0; i < sizeof stale / sizeof *stale; i++)
        json_object_del(change->node, stale[i]);
}

static const struct mutator mutators[] = {
    {"path-extension", SITE_PATH, "append %s to the path", offer_extensions, extend_path},
    {"null-in-enum", SITE_SCHEMA, "put null in the enum, and make it nullable", offer_null,
     add_null},
    {"misplaced-max-length", SITE_SCHEMA, "move maxLength onto the array or object", offer_length,
     move_length},
    {"flip-style", SITE_PARAMETER, "set %s", offer_styles, flip_style},
    {"require-missing", SITE_SCHEMA, "require " MISSING_PROPERTY ", which does not exist",
     offer_missing, require_missing},
    {"swap-type", SITE_SCHEMA, "make the type %s", offer_type, swap_type},
};
#define MUTATORS (sizeof mutators / sizeof *mutators)

static const struct mutator *mutator_of(const json_t *mutation)
{
    for (size_t i = 0; i < MUTATORS; i++)
        if (tree_says(mutation, "mutate", mutators[i].name))
            return &mutators[i];
    return NULL;
}

static void gather_schemas(const struct description *description, const json_t *schema,
                           json_t *found)
{
    static const char *const keywords[] = {"properties", "allOf", "anyOf", "oneOf", "prefixItems"};
    json_t *node = description_follow(description, schema);
    FOR_ITEMS (known, found)
        if (known == node)
            return;
    if (!json_is_object(node) || tree_flag(node, "readOnly") || json_array_size(found) == SITES_MAX)
        return;
    json_array_append(found, node);
    gather_schemas(description, json_object_get(node, "items"), found);
    gather_schemas(description, json_object_get(node, "additionalProperties"), found);
    for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++) {
        FOR_MEMBERS (name, inner, json_object_get(node, keywords[i]))
            gather_schemas(description, inner, found);
        FOR_ITEMS (inner, json_object_get(node, keywords[i]))
            gather_schemas(description, inner, found);
    }
}

/* An array of nodes for each kind of site. */
static json_t *sites_of(const struct description *description, const struct operation *operation)
{
    json_t *schemas = must(json_array());
    FOR_ITEMS (parameter, operation->parameters)
        gather_schemas(description, request_parameter_schema(parameter), schemas);
    FOR_MEMBERS (type, media, json_object_get(operation->body, "content"))
        gather_schemas(description, json_object_get(media, "schema"), schemas);
    return must(json_pack("[[O]Oo]", operation->item, operation->parameters, schemas));
}

/* Each mutator that has a site is as likely as the others, however many sites it has. */
json_t *mutators_draw(const struct description *description, const struct operation *operation,
                      struct dice *dice)
{
    json_t *sites = sites_of(description, operation);
    json_t *mutation = NULL;
    uint64_t usable = 0;
    for (const struct mutator *mutator = mutators; mutator < mutators + MUTATORS; mutator++) {
        json_t *offers = must(json_array());
        FOR_ITEMS (node, json_array_get(sites, mutator->site)) {
            json_t *choices = must(json_array());
            mutator->offer(description, node, choices);
            FOR_ITEMS (choice, choices)
                json_array_append_new(offers, json_pack("[OO]", node, choice));
            json_decref(choices);
        }
        const json_t *offer = dice_item(dice, offers);
        if (offer && dice_one_in(dice, ++usable)) {
            json_t *choice = json_array_get(offer, 1);
            json_decref(mutation);
            mutation = must(
                json_pack("{ss so sO*}", "mutate", mutator->name, "at",
                          tree_take_text(tree_place(description->root, json_array_get(offer, 0))),
                          "to", json_string_length(choice) ? choice : NULL));
        }
        json_decref(offers);
    }
    json_decref(sites);
    return mutation;
}

/* Each pointer is one into the description as it was, so all are followed before the first change.
 */
struct description *mutators_apply(const struct description *description, const json_t *actions)
{
    struct description copy = {.root = must(json_deep_copy(description->root)),
                               .is_3_0 = description->is_3_0,
                               .targets = must(json_object())};
    json_t *old_paths = must(json_object());
    json_t *nodes = must(json_array());
    FOR_ITEMS (action, actions)
        json_array_append(nodes, tree_at(copy.root, tree_text(action, "at")) ?: json_null());
    bool applies = true;
    FOR_ITEMS (action, actions) {
        const struct mutator *mutator = mutator_of(action);
        if (!json_object_get(action, "mutate"))
            continue;
        struct change change = {&copy, json_array_get(nodes, action_index), tree_text(action, "to"),
                                old_paths};
        json_t *choices = must(json_array());
        if (mutator)
            mutator->offer(&copy, change.node, choices);
        if ((applies = applies && mutator && tree_lists(choices, change.to)))
            mutator->apply(&change);
        json_decref(choices);
    }
    json_decref(nodes);
    FOR_MEMBERS (reference, target, description->targets) /* one may have led into a path */
        applies &= !json_object_size(old_paths) || tree_at(copy.root, reference + 1) ||
                   strncmp(reference, "#/paths/", 8) != 0;
    json_decref(copy.targets);
    char *problem;
    struct description *mutated = description_open(copy.root, old_paths, &problem);
    free(problem);
    if (applies)
        return mutated;
    description_close(mutated);
    return NULL;
}

char *mutators_words(const json_t *mutation)
{
    const struct mutator *mutator = mutator_of(mutation);
    char *change = text_printf(mutator ? mutator->words : "do nothing", tree_text(mutation, "to"));
    char *words = text_printf("In the description at #%s, %s (%s)", tree_text(mutation, "at"),
                              change, tree_text(mutation, "mutate"));
    free(change);
    return words;
}
