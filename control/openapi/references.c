#include "control/openapi/references.h"

#include "control/openapi/regex.h"
#include "control/openapi/yaml.h"
#include "control/rules/source.h"
#include "control/util/file.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"
#include "core/protocols/http1/percent.h"

#include <stdlib.h>

#define FILE_MAX_BYTES (32U << 20)
#define IMPORTS "x-imported"

/* Under these, a key is a name that the author chose. Under the second, all is data. */
#define MAPS                                                                                       \
    "^(paths|schemas|responses|parameters|requestBodies|headers|content|encoding|properties|"      \
    "patternProperties|dependentSchemas|\\$defs|definitions|pathItems)$"
#define UNREAD                                                                                     \
    "^(x-.*|examples?|default|enum|const|links|callbacks|webhooks|discriminator|xml|"              \
    "externalDocs|dependentRequired|securitySchemes|security)$"

enum {
    A_NUMBER = 1 << JSON_INTEGER | 1 << JSON_REAL,
    A_FLAG = 1 << JSON_TRUE | 1 << JSON_FALSE,
    A_SCHEMA = 1 << JSON_OBJECT | A_FLAG,
};

static const struct {
    const char *keywords;
    unsigned types;
    const char *wanted;
} shapes[] = {
    {"^(minimum|maximum|multipleOf|(min|max)(Length|Items|Properties|Contains))$", A_NUMBER,
     "a number"},
    {"^exclusiveM(in|ax)imum$", A_NUMBER | A_FLAG, "a number, true or false"},
    {"^(nullable|uniqueItems|readOnly|writeOnly)$", A_FLAG, "true or false"},
    {"^(pattern|format)$", 1 << JSON_STRING, "text"},
    {"^(enum|required|allOf|anyOf|oneOf|prefixItems)$", 1 << JSON_ARRAY, "a list"},
    {"^(properties|patternProperties)$", 1 << JSON_OBJECT, "a map of schemas"},
    {"^(items|not|additionalProperties|contains|propertyNames)$", A_SCHEMA, "a schema"},
};

struct resolving {
    json_t *root;
    json_t *files; /* by their real paths */
    json_t *local; /* for each place that a reference names, the reference to it within the root */
    json_t *queue;
    size_t weight;
    const json_t *part; /* the one that is being walked: {node, file, pointer, is_schema} */
    char *problem;
};

json_t *references_read_file(const char *path, char **problem)
{
    struct bytes text;
    const char *failure = source_read(path, FILE_MAX_BYTES, &text);
    if (failure) {
        *problem = text_printf("%s: %s", path, failure);
        return NULL;
    }
    json_t *root = yaml_read((struct text){text.data, text.size}, path, problem);
    free(text.data);
    return root;
}

static char *decoded(const char *text, size_t size)
{
    struct buffer buffer = HEAP_BUFFER;
    for (const char *end = text + size; text < end;) { /* a plus sign stands for itself */
        size_t length = text_find((struct text){text, (size_t)(end - text)}, '+');
        percent_decode(&buffer, (struct text){text, length}, PERCENT_IN_QUERY);
        text += length;
        if (text < end)
            buffer_add(&buffer, (struct text){text++, 1});
    }
    char *result = text_printf("%.*s", (int)buffer.size, buffer.data ?: "");
    buffer_clear(&buffer);
    return result;
}

json_t *references_target(const json_t *root, const char *reference)
{
    if (*reference != '#')
        return NULL;
    char *pointer = decoded(reference + 1, strlen(reference + 1));
    json_t *target = tree_at(root, pointer);
    free(pointer);
    return target;
}

/* Takes over `why`. */
static void refuse(struct resolving *resolving, const json_t *node, char *why)
{
    const json_t *part = resolving->part;
    char *place = tree_place(json_object_get(part, "node"), node);
    if (!resolving->problem)
        resolving->problem = text_printf("%s: at %s%s: %s", tree_text(part, "file"),
                                         tree_text(part, "pointer"), place, why);
    free(place);
    free(why);
}

static void check_keywords(struct resolving *resolving, const json_t *schema)
{
    FOR_MEMBERS (name, value, schema)
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
            if (!(shapes[i].types & 1U << json_typeof(value)) &&
                regex_matches(shapes[i].keywords, name))
                refuse(resolving, schema, text_printf("%s must be %s", name, shapes[i].wanted));
    const json_t *types = json_object_get(schema, "type");
    for (size_t i = 0; types && i < (json_array_size(types) ?: 1); i++) {
        const char *type = json_string_value(json_array_get(types, i) ?: types) ?: "";
        if (!regex_matches("^(string|number|integer|boolean|array|object|null)$", type))
            refuse(
                resolving, schema,
                text_printf("type%s%.40s must be string, number, integer, boolean, array, object "
                            "or \"null\"",
                            *type ? " " : "", type));
    }
}

/* The tree of the file that a reference names, or NULL after a refusal. */
static json_t *open_file(struct resolving *resolving, const json_t *node, const char *path,
                         const char *real_path)
{
    json_t *tree = json_object_get(resolving->files, real_path);
    char *problem = NULL;
    if (!tree && (tree = references_read_file(path, &problem))) {
        json_object_set_new_nocheck(resolving->files, real_path, tree);
        resolving->weight += json_weight(tree);
    }
    if (problem)
        refuse(resolving, node, problem);
    return tree;
}

static json_t *import(struct resolving *resolving, json_t **target)
{
    json_t *imports = tree_branch(resolving->root, IMPORTS);
    char *name = text_printf("part%zu", json_object_size(imports) + 1);
    resolving->weight += json_weight(*target);
    *target = must(json_deep_copy(*target));
    json_t *local =
        json_object_set_new(imports, name, *target) ? NULL : json_sprintf("#/" IMPORTS "/%s", name);
    free(name);
    return local;
}

static void resolve_in(struct resolving *resolving, json_t *node, const char *path, bool is_schema)
{
    const char *reference = tree_text(node, "$ref");
    const char *fragment = strchr(reference, '#') ?: "#";
    char *real_path = realpath(path, NULL) ?: must(strdup(path));
    char *key = text_printf("%s%s", real_path, fragment);
    json_t *local = json_object_get(resolving->local, key);
    json_t *tree = local ? NULL : open_file(resolving, node, path, real_path);
    json_t *target = tree ? references_target(tree, fragment) : NULL;
    if (target && (local = tree == resolving->root ? json_string_nocheck(fragment)
                                                   : import(resolving, &target))) {
        json_object_set_new_nocheck(resolving->local, key, local);
        json_array_append_new(resolving->queue,
                              json_pack("{sO so so sb}", "node", target, "file",
                                        json_string_nocheck(path), "pointer",
                                        json_string_nocheck(fragment), "is_schema", is_schema));
    }
    if (!local)
        refuse(resolving, node,
               text_printf("$ref %.200s leads nowhere%s", reference,
                           fragment[1] && fragment[1] != '/'
                               ? "; write it as a pointer, such as #/components/schemas/Pet"
                               : ""));
    else if (resolving->weight > JSON_WEIGHT_MAX)
        refuse(resolving, node, text_printf("the description " JSON_WEIGHT_LIMIT));
    else
        json_object_set_new(node, "$ref", json_copy(local));
    free(key);
    free(real_path);
}

static void resolve(struct resolving *resolving, json_t *node, bool is_schema)
{
    const char *reference = tree_text(node, "$ref");
    if (regex_matches("^([A-Za-z][A-Za-z0-9+.-]*:|//)", reference)) {
        refuse(resolving, node,
               text_printf("$ref %.200s is not fetched; save that file, and name it by its path",
                           reference));
        return;
    }
    const char *from = tree_text(resolving->part, "file");
    char *name = decoded(reference, strcspn(reference, "#"));
    int folder_size = *name == '/' || !strchr(from, '/') ? 0 : (int)(strrchr(from, '/') + 1 - from);
    char *path = *name ? text_printf("%.*s%s", folder_size, from, name) : must(strdup(from));
    resolve_in(resolving, node, path, is_schema);
    free(path);
    free(name);
}

static void walk(struct resolving *resolving, json_t *node, bool is_schema, bool is_map)
{
    if (resolving->problem)
        return;
    if (is_schema && !is_map)
        check_keywords(resolving, node);
    FOR_ITEMS (item, node)
        walk(resolving, item, is_schema, false);
    FOR_MEMBERS (name, value, node) {
        if (!json_is_object(value) && !json_is_array(value))
            continue;
        if (is_map)
            walk(resolving, value, is_schema, false);
        else if (!regex_matches(UNREAD, name))
            walk(resolving, value, is_schema || regex_matches("^schemas?$", name),
                 json_is_object(value) && regex_matches(MAPS, name));
    }
    if (json_is_string(json_object_get(node, "$ref")))
        resolve(resolving, node, is_schema);
}

char *references_resolve(json_t *root, const char *path)
{
    struct resolving resolving = {.root = root,
                                  .files = must(json_object()),
                                  .local = must(json_object()),
                                  .queue =
                                      must(json_pack("[{sO so ss}]", "node", root, "file",
                                                     json_string_nocheck(path), "pointer", "#"))};
    char *real_path = realpath(path, NULL) ?: must(strdup(path));
    json_object_set_nocheck(resolving.files, real_path, root);
    free(real_path);
    FOR_ITEMS (part, resolving.queue) {
        resolving.part = part;
        walk(&resolving, json_object_get(part, "node"), tree_flag(part, "is_schema"), false);
    }
    json_decref(resolving.files);
    json_decref(resolving.local);
    json_decref(resolving.queue);
    return resolving.problem;
}
