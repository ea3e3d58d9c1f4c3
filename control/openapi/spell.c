/* From a request's values to its target, headers and body. */
#include "control/openapi/request.h"

#include "control/openapi/styles.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <stdlib.h>

#define BOUNDARY "snag-boundary-5f1c9a7e"

static const json_t *value_of(const json_t *request, const json_t *parameter, const char *place)
{
    return tree_says(parameter, "in", place)
               ? json_object_get(json_object_get(request, place), tree_text(parameter, "name"))
               : NULL;
}

/* For free(). */
static char *spell_all(const struct operation *operation, const json_t *request, const char *place,
                       const char *between)
{
    struct writer text;
    FILE *out = writer_open(&text);
    FOR_ITEMS (parameter, operation->parameters)
        if (value_of(request, parameter, place)) {
            fputs(ftell(out) ? between : "", out);
            style_write(out, parameter, value_of(request, parameter, place));
        }
    return writer_close(&text);
}

static char *spell_target(const struct operation *operation, const json_t *request)
{
    struct writer target;
    FILE *out = writer_open(&target);
    char *template = must(strdup(operation->path));
    template[strcspn(template, "#")] = '\0';
    for (char *rest = template; rest;) {
        style_write_encoded(out, strsep(&rest, "{"), "/!$&'()*+,;=:@%?");
        const char *name = strsep(&rest, "}") ?: "";
        FOR_ITEMS (parameter, operation->parameters)
            if (tree_says(parameter, "name", name) && value_of(request, parameter, "path"))
                style_write(out, parameter, value_of(request, parameter, "path"));
    }
    char *query = spell_all(operation, request, "query", "&");
    if (*query)
        fprintf(out, "%c%s", strchr(operation->path, '?') ? '&' : '?', query);
    free(query);
    free(template);
    return writer_close(&target);
}

static bool is_file(const struct description *description, const json_t *schema)
{
    schema = description_follow(description, schema);
    schema = description_follow(description, json_object_get(schema, "items")) ?: schema;
    return tree_says(schema, "format", "binary") || json_object_get(schema, "contentMediaType");
}

static void write_part(FILE *out, const char *name, const json_t *value, bool as_file)
{
    char *text = style_text(value);
    fprintf(out, "--" BOUNDARY "\r\nContent-Disposition: form-data; name=\"%s\"%s\r\n\r\n%s\r\n",
            name,
            as_file ? "; filename=\"sample\"\r\nContent-Type: application/octet-stream"
            : json_is_object(value) ? "\r\nContent-Type: application/json"
                                    : "",
            text);
    free(text);
}

static void write_form(FILE *out, const struct description *description, const json_t *media,
                       enum body_kind kind, const json_t *body)
{
    const json_t *schema = description_follow(description, json_object_get(media, "schema"));
    FOR_MEMBERS (name, value, body) {
        bool as_file =
            is_file(description, json_object_get(json_object_get(schema, "properties"), name));
        for (size_t i = 0; kind == BODY_MULTIPART && i < (json_array_size(value) ?: 1); i++)
            write_part(out, name, json_array_get(value, i) ?: value, as_file);
        if (kind == BODY_MULTIPART)
            continue;
        json_t *field = request_field(media, name, value);
        fputs(ftell(out) ? "&" : "", out);
        style_write(out, field, value);
        json_decref(field);
    }
    if (kind == BODY_MULTIPART)
        fputs("--" BOUNDARY "--\r\n", out);
}

static void spell_body(const struct description *description, const struct operation *operation,
                       const json_t *request, struct spelled_request *spelled)
{
    const char *type = tree_text(request, "type");
    const json_t *body = json_object_get(request, "body");
    enum body_kind kind = request_body_kind(type);
    struct writer text;
    FILE *out = writer_open(&text);
    if (kind == BODY_FORM || kind == BODY_MULTIPART) {
        write_form(out, description,
                   json_object_get(json_object_get(operation->body, "content"), type), kind, body);
    } else {
        char *whole = kind == BODY_TEXT ? style_text(body)
                                        : json_text_write(body, JSON_ENCODE_ANY | JSON_COMPACT);
        fputs(whole, out);
        free(whole);
    }
    writer_close(&text);
    spelled->body = (struct bytes){text.text, text.size};
    json_object_set_new(spelled->headers, "Content-Type",
                        json_sprintf("%s%s", strchr(type, '*') ? "application/json" : type,
                                     kind == BODY_MULTIPART ? "; boundary=" BOUNDARY : ""));
}

struct spelled_request request_spell(const struct description *description, const json_t *request)
{
    const struct operation *operation =
        description_find(description, tree_text(request, "request"));
    struct spelled_request spelled = {spell_target(operation, request), must(json_object()), {0}};
    FOR_ITEMS (parameter, operation->parameters)
        if (value_of(request, parameter, "header")) {
            struct writer text;
            style_write(writer_open(&text), parameter, value_of(request, parameter, "header"));
            json_object_set_new(spelled.headers, tree_text(parameter, "name"),
                                tree_take_text(writer_close(&text)));
        }
    char *cookies = spell_all(operation, request, "cookie", "; ");
    if (*cookies)
        json_object_set_new(spelled.headers, "Cookie", json_string(cookies));
    free(cookies);
    if (json_object_get(request, "body"))
        spell_body(description, operation, request, &spelled);
    return spelled;
}

void request_unspell(struct spelled_request *spelled)
{
    free(spelled->target);
    json_decref(spelled->headers);
    free(spelled->body.data);
}
