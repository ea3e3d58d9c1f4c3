#include "control/openapi/request.h"

#include "control/openapi/invent.h"
#include "control/openapi/regex.h"
#include "control/openapi/styles.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#include <fnmatch.h>
#include <stdlib.h>

#define TRIES 8
#define HEAD_MAX_BYTES 4000 /* of the target, and of the headers */
#define REQUEST_MAX_BYTES (256 << 10)
#define LEVELS_MAX 32
/* OpenAPI ignores the first three as parameters, and the others belong to the connection. */
#define OWN_HEADERS                                                                                \
    "(?i)^(accept|content-type|authorization|host|content-length|transfer-encoding|connection|"    \
    "content-encoding|accept-encoding|expect|upgrade|cookie)$"
#define TOKEN "^[-!#$%&'*+.^_`|~0-9A-Za-z]+$"

#define CANNOT_CARRY "a parameter's style cannot carry its value"

enum body_kind request_body_kind(const char *type)
{
    static const char *const patterns[] = {
        [BODY_JSON] = "(?i)^(application/([^;]*\\+)?json|text/json|(\\*|application)/\\*) *(;|$)",
        [BODY_FORM] = "(?i)^application/x-www-form-urlencoded *(;|$)",
        [BODY_MULTIPART] = "(?i)^multipart/form-data *$",
        [BODY_TEXT] = "(?i)^(text/plain|application/octet-stream) *(;|$)"};
    enum body_kind kind = regex_matches("^[ -~]*$", type) ? BODY_TEXT : BODY_UNKNOWN;
    while (kind && !regex_matches(patterns[kind], type))
        kind--;
    return kind;
}

json_t *request_parameter_schema(const json_t *parameter)
{
    const json_t *media =
        json_object_iter_value(json_object_iter(json_object_get(parameter, "content")));
    return json_object_get(media ?: parameter, "schema");
}

json_t *request_field(const json_t *media, const char *name, const json_t *value)
{
    const json_t *encoding = json_object_get(json_object_get(media, "encoding"), name);
    json_t *field = must(json_pack(
        "{ss ss sb sO* sO*}", "in", "query", "name", name, "allowEmptyValue", true, "style",
        json_object_get(encoding, "style"), "explode", json_object_get(encoding, "explode")));
    bool is_styled = json_object_get(field, "style") || json_object_get(field, "explode");
    if (!style_of(field))
        json_object_del(field, "style");
    if (!is_styled &&
        (json_is_object(value) || strcasestr(tree_text(encoding, "contentType"), "json")))
        json_object_set_new(field, "content", json_pack("{s{}}", "application/json"));
    return field;
}

static bool is_ignored(const json_t *parameter)
{
    return tree_says(parameter, "in", "header") &&
           regex_matches(OWN_HEADERS, tree_text(parameter, "name"));
}

static bool is_required(const json_t *parameter)
{
    return tree_flag(parameter, "required") || tree_says(parameter, "in", "path");
}

/* On the wire, 1 and "1" are the same, so a schema must not take both. */
static bool has_twin(const struct description *description, const json_t *schema,
                     const json_t *value)
{
    if (json_is_array(value) || json_is_object(value))
        return false;
    json_t *twin = json_is_string(value)
                       ? json_loads(json_string_value(value), JSON_DECODE_ANY, NULL)
                       : tree_take_text(style_text(value));
    bool has =
        twin && !json_is_null(twin) && schema_check(description, schema, twin, UP, NULL) == FIT_YES;
    json_decref(twin);
    return has;
}

static const char *parameter_flaw(const struct description *description,
                                  const struct operation *operation, const json_t *parameter,
                                  const json_t *value)
{
    const json_t *schema = request_parameter_schema(parameter);
    if (!value)
        return is_required(parameter) ? "a required parameter is missing" : NULL;
    if (schema_check(description, schema, value, UP, NULL) != FIT_YES)
        return "a parameter does not fit its schema";
    if (tree_says(parameter, "in", "header") && !regex_matches(TOKEN, tree_text(parameter, "name")))
        return "a header's name is not one that HTTP allows";
    if (!style_can_carry(parameter, value) ||
        (!json_object_get(parameter, "content") && has_twin(description, schema, value)))
        return CANNOT_CARRY;
    bool is_spread = style_of(parameter)->is_named && style_explodes(parameter) &&
                     !tree_says(parameter, "style", "deepObject") &&
                     !json_object_get(parameter, "content");
    FOR_ITEMS (other, is_spread ? operation->parameters : NULL)
        if (tree_says(other, "in", tree_text(parameter, "in")) &&
            json_object_get(value, tree_text(other, "name")))
            return CANNOT_CARRY;
    return NULL;
}

static bool can_carry_field(const json_t *media, const char *name, const json_t *value)
{
    json_t *field = request_field(media, name, value);
    bool can = !strpbrk(name, "\"\r\n") && !json_is_null(value) && style_can_carry(field, value);
    json_decref(field);
    return can;
}

static const json_t *media_of(const struct operation *operation, const char *type)
{
    return json_object_get(json_object_get(operation->body, "content"), type);
}

static const char *body_flaw(const struct description *description,
                             const struct operation *operation, const char *type,
                             const json_t *body)
{
    const json_t *media = media_of(operation, type);
    enum body_kind kind = request_body_kind(type);
    if (!body)
        return tree_flag(operation->body, "required") ? "a required body is missing" : NULL;
    if (!media || !kind)
        return "a body's media type is not one that snag writes";
    if (schema_check(description, json_object_get(media, "schema"), body, UP, NULL) != FIT_YES)
        return "a body does not fit its schema";
    /* An empty body is taken for a missing one. */
    bool can = kind == BODY_JSON ||
               (kind == BODY_TEXT ? json_string_length(body) : json_object_size(body));
    FOR_MEMBERS (name, value, kind == BODY_JSON ? NULL : body)
        can &= can_carry_field(media, name, value);
    return can ? NULL : "a body's media type cannot carry its value";
}

static size_t literal_size(const char *glob)
{
    size_t size = 0;
    for (; *glob; glob++)
        size += *glob != '*';
    return size;
}

/* Such as /pets/{id} with the id `mine`, where there is a /pets/mine. */
static bool reaches_another(const struct description *description, const struct operation *own,
                            char *target)
{
    target[strcspn(target, "?")] = '\0';
    for (const struct operation *other = description->operations;
         strchr(own->glob, '*') && other < description->operations + description->operation_count;
         other++)
        if (fnmatch(other->glob, target, FNM_PATHNAME) == 0 &&
            literal_size(other->glob) > literal_size(own->glob))
            return true;
    return false;
}

static const char *spelling_flaw(const struct description *description,
                                 const struct operation *operation, const json_t *request)
{
    char *text = json_text_write(request, JSON_COMPACT);
    json_t *again = strlen(text) <= REQUEST_MAX_BYTES
                        ? json_text_read(text, strlen(text), 0, LEVELS_MAX, &(json_error_t){0})
                        : NULL;
    bool can_be_kept = again;
    json_decref(again);
    free(text);
    struct spelled_request spelled = request_spell(description, request);
    const char *flaw = !can_be_kept || strlen(spelled.target) > HEAD_MAX_BYTES ||
                               json_dumpb(spelled.headers, NULL, 0, 0) > HEAD_MAX_BYTES
                           ? "a request would be too large"
                       : reaches_another(description, operation, spelled.target)
                           ? "a path would lead to another operation"
                           : NULL;
    request_unspell(&spelled);
    return flaw;
}

const char *request_flaw(const struct description *description, const json_t *request)
{
    const struct operation *operation =
        description_find(description, tree_text(request, "request"));
    if (!operation)
        return "the description has no such operation";
    const char *flaw = body_flaw(description, operation, tree_text(request, "type"),
                                 json_object_get(request, "body"));
    FOR_ITEMS (parameter, operation->parameters) {
        const json_t *value = json_object_get(json_object_get(request, tree_text(parameter, "in")),
                                              tree_text(parameter, "name"));
        if (!flaw && (value || !is_ignored(parameter)))
            flaw = parameter_flaw(description, operation, parameter, value);
    }
    return flaw ?: spelling_flaw(description, operation, request);
}

/* A parameter or a media type has examples of its own. A new reference, or NULL. */
static json_t *draw_value(struct inventor *inventor, const json_t *owner, int try)
{
    const json_t *named =
        json_object_iter_value(json_object_iter(json_object_get(owner, "examples")));
    const json_t *example =
        json_object_get(owner, "example")
            ?: json_object_get(description_follow(inventor->description, named), "value");
    if (example && !try && (inventor->is_plain || dice_one_in(inventor->dice, 4)))
        return must(json_deep_copy(example));
    struct inventor fresh = {inventor->description,
                             inventor->dice,
                             inventor->medium,
                             inventor->is_plain && try < 2,
                             0,
                             NULL};
    json_t *value = invent(&fresh, request_parameter_schema(owner));
    inventor->why = fresh.why;
    return value;
}

static bool draw_parameter(struct inventor *inventor, const struct operation *operation,
                           const json_t *parameter, json_t *request)
{
    const char *place = tree_text(parameter, "in");
    bool is_in_url = !strcmp(place, "path") || !strcmp(place, "query");
    inventor->medium = is_in_url ? MEDIUM_URL : MEDIUM_HEADER;
    for (int try = 0; try < TRIES; try++) {
        json_t *value = draw_value(inventor, parameter, try);
        if (!value)
            break;
        if (!(inventor->why = parameter_flaw(inventor->description, operation, parameter, value)))
            return json_object_set_new(tree_branch(request, place), tree_text(parameter, "name"),
                                       value) == 0;
        json_decref(value);
    }
    return false;
}

/* Servers disagree on how a form holds an object, so those are sent only where they must be. */
static void drop_awkward_fields(const struct description *description, const json_t *media,
                                json_t *body)
{
    json_t *fields = json_copy(body);
    FOR_MEMBERS (name, value, fields) {
        if (can_carry_field(media, name, value) &&
            (!json_is_object(value) || json_object_get(json_object_get(media, "encoding"), name)))
            continue;
        json_object_del(body, name);
        if (schema_check(description, json_object_get(media, "schema"), body, UP, NULL) != FIT_YES)
            json_object_set(body, name, value);
    }
    json_decref(fields);
}

static bool draw_body(struct inventor *inventor, const struct operation *operation, json_t *request)
{
    for (int try = 0; try < TRIES; try++) {
        const char *type = NULL;
        uint64_t count = 0;
        FOR_MEMBERS (each, media, json_object_get(operation->body, "content"))
            if (request_body_kind(each) && dice_one_in(inventor->dice, ++count))
                type = each;
        inventor->why = "a body's media type is not one that snag writes";
        if (!type)
            break;
        inventor->medium = request_body_kind(type) == BODY_JSON ? MEDIUM_JSON : MEDIUM_URL;
        json_t *body = draw_value(inventor, media_of(operation, type), try);
        if (!body && (count == 1 || try > 1))
            break;
        if (inventor->medium != MEDIUM_JSON)
            drop_awkward_fields(inventor->description, media_of(operation, type), body);
        if (body && !(inventor->why = body_flaw(inventor->description, operation, type, body)))
            return json_object_update_new(request,
                                          json_pack("{ss so}", "type", type, "body", body)) == 0;
        json_decref(body);
    }
    return false;
}

static json_t *draw_once(struct inventor *inventor, const struct operation *operation,
                         uint64_t quarters)
{
    json_t *request = must(json_pack("{ss}", "request", operation->name));
    bool is_whole = true;
    FOR_ITEMS (parameter, operation->parameters)
        if (is_whole && !is_ignored(parameter) &&
            (is_required(parameter) || dice_below(inventor->dice, 4) < quarters))
            is_whole =
                draw_parameter(inventor, operation, parameter, request) || !is_required(parameter);
    bool needs_body = tree_flag(operation->body, "required");
    bool takes_body = operation->body && !regex_matches("^(GET|HEAD)$", operation->method);
    if (is_whole &&
        (needs_body || (takes_body && (inventor->is_plain || !dice_one_in(inventor->dice, 8)))))
        is_whole = draw_body(inventor, operation, request) || !needs_body;
    if (is_whole)
        return request;
    json_decref(request);
    return NULL;
}

json_t *request_draw(const struct description *description, const struct operation *operation,
                     struct dice *dice, bool is_plain, const char **why)
{
    for (int try = 0; try < TRIES / 2; try++) {
        struct inventor inventor = {description, dice, .is_plain = is_plain && !try};
        json_t *request =
            draw_once(&inventor, operation, inventor.is_plain ? 4 : dice_below(dice, 5));
        *why = request ? spelling_flaw(description, operation, request) : inventor.why;
        if (!request || !*why)
            return request;
        json_decref(request);
    }
    return NULL;
}
