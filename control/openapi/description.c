#include "control/openapi/description.h"

#include "control/openapi/references.h"
#include "control/openapi/regex.h"
#include "control/openapi/styles.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <ctype.h>
#include <stdlib.h>

#define CHAIN_MAX 64
#define METHODS "^(get|put|post|delete|options|head|patch|trace)$"
#define TEMPLATE "^/([^{}]|\\{[^{}/]+\\})*$"

json_t *description_target(const struct description *description, const json_t *node)
{
    const char *reference = json_string_value(json_object_get(node, "$ref"));
    json_t *target = reference ? json_object_get(description->targets, reference) : NULL;
    if (reference && !target && (target = references_target(description->root, reference)))
        json_object_set_nocheck(description->targets, reference, target);
    return target;
}

json_t *description_follow(const struct description *description, const json_t *node)
{
    for (int i = 0; i < CHAIN_MAX; i++) {
        if (!json_is_string(json_object_get(node, "$ref")))
            return (json_t *)node;
        node = description_target(description, node);
    }
    return NULL;
}

const struct operation *description_find(const struct description *description, const char *name)
{
    const json_t *number = json_object_get(description->numbers, name);
    return number ? &description->operations[json_integer_value(number)] : NULL;
}

/* Takes over `why`. */
static char *at(const struct description *description, const json_t *node, char *why)
{
    char *place = tree_place(description->root, node);
    char *problem = text_printf("at #%s: %s", place, why);
    free(place);
    free(why);
    return problem;
}

static char *add_parameters(const struct description *description, struct operation *operation,
                            const json_t *owner)
{
    const json_t *list = json_object_get(owner, "parameters");
    if (list && !json_is_array(list) && !json_is_null(list))
        return at(description, owner, text_printf("parameters must be a list"));
    FOR_ITEMS (item, list) {
        json_t *parameter = description_follow(description, item);
        const char *name = tree_text(parameter, "name");
        if (!*name || !regex_matches("^(path|query|header|cookie)$", tree_text(parameter, "in")))
            return at(
                description, json_is_object(item) ? item : list,
                text_printf(
                    "a parameter needs a name, and `in` must be path, query, header or cookie"));
        if (!style_of(parameter))
            return at(description, parameter,
                      text_printf("style %.40s is not one for a %s parameter",
                                  tree_text(parameter, "style"), tree_text(parameter, "in")));
        bool is_overridden = false;
        FOR_ITEMS (own, operation->parameters)
            is_overridden |=
                tree_says(own, "name", name) && tree_says(own, "in", tree_text(parameter, "in"));
        if (!is_overridden)
            json_array_append(operation->parameters, parameter);
    }
    return NULL;
}

/* Fills in the glob. */
static char *read_template(const struct description *description, struct operation *operation)
{
    char *end = operation->glob = allocate(strlen(operation->path) + 1, 1);
    for (const char *rest = operation->path; *rest; rest++) {
        *end++ = *rest == '{' ? '*' : strchr("[\\", *rest) ? '?' : *rest;
        if (*rest != '{')
            continue;
        int size = (int)strcspn(++rest, "}");
        bool is_known = false;
        FOR_ITEMS (parameter, operation->parameters)
            is_known |= tree_says(parameter, "in", "path") &&
                        !strncmp(tree_text(parameter, "name"), rest, (size_t)size) &&
                        !tree_text(parameter, "name")[size];
        if (!is_known)
            return at(description, operation->object,
                      text_printf("no path parameter is named %.*s", size, rest));
        rest += size;
    }
    return NULL;
}

/* The host that a description names is never used. */
static char *prefix_of(const struct description *description, const struct operation *operation)
{
    const json_t *owners[] = {operation->object, operation->item, description->root};
    const json_t *server = NULL;
    for (size_t i = 0; !server && i < sizeof owners / sizeof *owners; i++)
        server = json_array_get(json_object_get(owners[i], "servers"), 0);
    struct writer url;
    FILE *out = writer_open(&url);
    for (const char *rest = tree_text(server, "url"); *rest; rest++) {
        size_t size = *rest == '{' ? strcspn(rest, "}") : 0;
        if (size && rest[size])
            fputs(tree_text(
                      json_object_getn(json_object_get(server, "variables"), rest + 1, size - 1),
                      "default"),
                  out);
        else
            fputc(*rest, out);
        rest += rest[size] ? size : 0;
    }
    const char *path = strstr(writer_close(&url), "//");
    path = strchr(path ? path + 2 : url.text, '/') ?: "";
    int size = (int)strcspn(path, "?#");
    char *prefix = text_printf("%.*s", size - (size && path[size - 1] == '/'), path);
    free(url.text);
    return prefix;
}

static char *add_operation(struct description *description, const char *path, json_t *item,
                           const char *method)
{
    json_t *object = json_object_get(item, method);
    if (!json_is_object(object))
        return at(description, item, text_printf("%s must be an operation's object", method));
    if (description->operation_count == OPERATIONS_MAX)
        return text_printf("it has more than the limit of %d operations", OPERATIONS_MAX);
    size_t number = description->operation_count++;
    description->operations =
        must(reallocarray(description->operations, number + 1, sizeof(struct operation)));
    struct operation *operation = &description->operations[number];
    *operation = (struct operation){
        .path = path,
        .item = item,
        .object = object,
        .parameters = must(json_array()),
        .body = description_follow(description, json_object_get(object, "requestBody"))};
    for (size_t i = 0; method[i]; i++)
        operation->method[i] = (char)toupper(method[i]);
    operation->name =
        text_printf("%s %s", operation->method,
                    json_string_value(json_object_get(description->old_paths, path)) ?: path);
    operation->prefix = prefix_of(description, operation);
    json_object_set_new(description->numbers, operation->name, json_integer((json_int_t)number));
    if (json_object_get(object, "requestBody") &&
        !json_is_object(json_object_get(operation->body, "content")))
        return at(description, object, text_printf("requestBody needs `content`"));
    return add_parameters(description, operation, object)
               ?: add_parameters(description, operation, item) ?: read_template(description, operation);
}

static char *list_operations(struct description *description)
{
    const json_t *paths = json_object_get(description->root, "paths");
    char *problem = NULL;
    FOR_MEMBERS (path, value, paths) {
        json_t *item = description_follow(description, value);
        if (strncmp(path, "x-", 2) == 0)
            continue;
        if (!regex_matches(TEMPLATE, path) || !json_is_object(item))
            return at(
                description, paths,
                text_printf(
                    "%.200s must begin with a slash, have balanced braces, and hold operations",
                    path));
        FOR_MEMBERS (method, object, item)
            if (regex_matches(METHODS, method) &&
                (problem = add_operation(description, path, item, method)))
                return problem;
    }
    return description->operation_count ? NULL : text_printf("it has no operation under `paths`");
}

/* YAML reads an unquoted 3.0 as a number. */
static int minor_version(const json_t *root)
{
    double number = json_number_value(json_object_get(root, "openapi"));
    const char *text = tree_text(root, "openapi");
    return number == 3.0 || regex_matches("^3\\.0(\\.|$)", text)   ? 0
           : number == 3.1 || regex_matches("^3\\.1(\\.|$)", text) ? 1
                                                                   : -1;
}

struct description *description_open(json_t *root, json_t *old_paths, char **problem)
{
    struct description *description = allocate(1, sizeof *description);
    *description = (struct description){.root = root,
                                        .is_3_0 = minor_version(root) == 0,
                                        .old_paths = old_paths,
                                        .targets = must(json_object()),
                                        .numbers = must(json_object())};
    if (!(*problem = list_operations(description)))
        return description;
    description_close(description);
    return NULL;
}

struct description *description_load(const char *path, char **problem)
{
    json_t *root = references_read_file(path, problem);
    if (!root)
        return NULL;
    if (json_object_get(root, "swagger"))
        *problem = text_printf("%s is Swagger 2; convert it to OpenAPI 3.0 or 3.1", path);
    else if (minor_version(root) < 0)
        *problem =
            text_printf("%s: at #/openapi: a description must say 3.0.x or 3.1.x there", path);
    else
        *problem = references_resolve(root, path);
    if (*problem) {
        json_decref(root);
        return NULL;
    }
    char *why;
    struct description *description = description_open(root, NULL, &why);
    *problem = why ? text_printf("%s: %s", path, why) : NULL;
    free(why);
    return description;
}

void description_close(struct description *description)
{
    if (!description)
        return;
    for (size_t i = 0; i < description->operation_count; i++) {
        struct operation *operation = &description->operations[i];
        free(operation->name);
        free(operation->glob);
        free(operation->prefix);
        json_decref(operation->parameters);
    }
    free(description->operations);
    json_decref(description->numbers);
    json_decref(description->targets);
    json_decref(description->old_paths);
    json_decref(description->root);
    free(description);
}
