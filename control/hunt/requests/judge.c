#include "control/hunt/requests/judge.h"

#include "control/hunt/scrub.h"
#include "control/openapi/schema.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "control/util/tree.h"
#include "core/protocols/http1/head.h"
#include "core/protocols/http1/message.h"

#include <fnmatch.h>
#include <stdlib.h>

#define SHOWN_BYTES 300
#define LEVELS_MAX 100
#define FIRST_PAUSE_NS (8 * NS_PER_MS)
#define SURE_PAUSE_NS (24 * NS_PER_MS)

/* For free(). */
static char *describe(const char *what, const struct reply *reply)
{
    struct text body = text_trim(buffer_text(&reply->body));
    char *start = text_printf("%.*s", (int)least(body.size, SHOWN_BYTES), body.data ?: "");
    bool is_cut = body.size > SHOWN_BYTES;
    if (is_cut)
        start[scrub_before_cut_secret(reply->secrets, start)] = '\0';
    char *text = text_printf("%s%u%s%s%s", what, reply->status, body.size ? ": " : "", start,
                             is_cut ? "..." : "");
    free(start);
    return text;
}

char *judge_failure(const struct reply *reply)
{
    if (reply->ending > ENDING_ENDLESS)
        return text_printf("The request failed: %s", reply->ending == ENDING_SILENT
                                                         ? "no answer came within --case-time"
                                                         : reply->why);
    return reply->status >= 500 ? describe("The answer was ", reply) : NULL;
}

/* The response that is described for the status or its class, or NULL. */
static const json_t *described(const struct description *description,
                               const struct operation *operation, unsigned status)
{
    const json_t *responses = json_object_get(operation->object, "responses");
    char exact[12], class[12];
    snprintf(exact, sizeof exact, "%u", status);
    snprintf(class, sizeof class, "%uXX", status / 100);
    return description_follow(description, json_object_get(responses, exact)
                                               ?: json_object_get(responses, class));
}

/* With a parameter in the path, a 404 may only mean that there is no such thing. */
char *judge_refusal(const struct description *description, const struct operation *operation,
                    const struct reply *reply)
{
    unsigned status = reply->status;
    bool is_route_sure =
        !strchr(operation->path, '{') || json_object_get(description->old_paths, operation->path);
    bool is_unrouted = (status == 405 || (status == 404 && is_route_sure)) &&
                       !described(description, operation, status);
    return status == 400 || status == 415 || status == 422 || is_unrouted
               ? describe("The request conforms, but the answer was ", reply)
               : NULL;
}

/* Large integers are read as real numbers, which the schema's check allows for. */
static json_t *read_body(const struct reply *reply, json_error_t *error)
{
    return json_text_read(reply->body.data ?: "", reply->body.size,
                          JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, LEVELS_MAX,
                          error);
}

/* The most exact of the media types that fit, or NULL. */
static const json_t *media_for(const json_t *content, const char *type)
{
    const json_t *found = NULL;
    FOR_MEMBERS (name, media, content) {
        char *glob = must(strndup(name, strcspn(name, "; ")));
        if (fnmatch(glob, type, FNM_CASEFOLD) == 0 && (!found || !strchr(glob, '*')))
            found = media;
        free(glob);
    }
    return found;
}

static char *judge_body(const struct description *description, const json_t *schema,
                        const struct reply *reply)
{
    json_error_t error;
    json_t *body = read_body(reply, &error);
    struct misfit misfit;
    char *what = NULL;
    if (!body && error.line && json_error_code(&error) != json_error_null_byte_in_key)
        what = text_printf("The body is not JSON. The answer was ");
    else if (body && schema_check(description, schema, body, DOWN, &misfit) == FIT_NO)
        what = text_printf("In the body, %s. The answer was ", misfit.text);
    char *detail = what ? describe(what, reply) : NULL;
    free(what);
    json_decref(body);
    return detail;
}

/* A framework's own error pages are seldom what `default` describes, so only their JSON counts. */
char *judge_response(const struct description *description, const struct operation *operation,
                     const struct reply *reply)
{
    const json_t *exact = described(description, operation, reply->status);
    const json_t *response =
        exact ?: description_follow(description, tree_at(operation->object, "/responses/default"));
    struct text head = buffer_text(&reply->head);
    FOR_MEMBERS (name, header, json_object_get(exact, "headers"))
        if (*name && tree_flag(description_follow(description, header), "required") &&
            !head_next_named(head, (struct text){name, strlen(name)}, &(struct field){0}))
            return text_printf("The answer, a %u, lacks its required header %s", reply->status,
                               name);
    const json_t *content = json_object_get(response, "content");
    if (!json_object_size(content) || reply->ending != ENDING_WHOLE ||
        !status_has_content((uint16_t)reply->status) || strcmp(operation->method, "HEAD") == 0 ||
        head_value(head, TEXT("content-encoding")).size)
        return NULL;
    struct text value = head_value(head, TEXT("content-type"));
    value = text_trim(text_first(value, text_find(value, ';')));
    char *type = text_printf("%.*s", (int)value.size, value.data ?: "");
    const json_t *media = media_for(content, type);
    char *detail = NULL;
    if (!media && exact && reply->status < 300)
        detail = text_printf(
            "The answer, a %u, has the media type '%s', which the description does not list",
            reply->status, type);
    else if (media && request_body_kind(type) == BODY_JSON)
        detail = judge_body(description, json_object_get(media, "schema"), reply);
    free(type);
    return detail;
}

static json_t *digest_of(const struct reply *reply)
{
    json_t *body = read_body(reply, &(json_error_t){0})
                       ?: json_stringn_nocheck(reply->body.data ?: "", reply->body.size);
    return must(json_pack("[iio]", (int)reply->ending, (int)reply->status,
                          reply->ending == ENDING_WHOLE ? body : (json_decref(body), json_null())));
}

enum { OWN_1, WHOLE_1, WHOLE_2, OWN_2, OWN_3, SENDINGS };

static bool are_same(const json_t *one, const json_t *other)
{
    return one == other || json_equal(one, other);
}

/* Whether some part of the answers is steady under each delivery, and not the same under both. Ids,
 * times and switches are not steady, in this order of sendings. */
static bool follows_delivery(json_t *const parts[SENDINGS])
{
    if (are_same(parts[WHOLE_1], parts[WHOLE_2]) && are_same(parts[OWN_1], parts[OWN_2]) &&
        are_same(parts[OWN_2], parts[OWN_3]))
        return !are_same(parts[OWN_1], parts[WHOLE_1]);
    json_t *inner[SENDINGS];
    bool follows = false;
    FOR_ITEMS (item, parts[WHOLE_1]) {
        for (int i = 0; i < SENDINGS; i++)
            inner[i] = json_array_get(parts[i], item_index);
        follows = follows || follows_delivery(inner);
    }
    FOR_MEMBERS (name, member, parts[WHOLE_1]) {
        for (int i = 0; i < SENDINGS; i++)
            inner[i] = json_object_get(parts[i], name);
        follows = follows || follows_delivery(inner);
    }
    return follows;
}

/* A server may demand a length, and may shed load. */
char *judge_delivery(const struct letter *letter, const struct reply *whole)
{
    json_t *first = digest_of(whole);
    json_t *digests[SENDINGS] = {0};
    char *details[SENDINGS] = {0};
    bool is_in_doubt = true;
    for (int i = 0; is_in_doubt && i < SENDINGS; i++) {
        bool is_sure = i || *letter->caller->run->trial->wanted.expect;
        struct reply reply =
            letter_send(letter, i == WHOLE_1 || i == WHOLE_2 ? DELIVERY_WHOLE : letter->delivery,
                        is_sure ? SURE_PAUSE_NS : FIRST_PAUSE_NS);
        digests[i] = digest_of(&reply);
        details[i] = reply.ending > ENDING_ENDLESS ? text_printf("missing") : describe("", &reply);
        is_in_doubt = reply.status != 411 && reply.status != 429 &&
                      reply.ending != ENDING_UNREACHED &&
                      !(i == OWN_1 && json_equal(first, digests[i]));
        reply_free(&reply);
    }
    char *detail =
        is_in_doubt && follows_delivery(digests)
            ? text_printf("Sent %s, the answer was %s. Sent whole, it was %s",
                          deliveries[letter->delivery].words, details[OWN_1], details[WHOLE_1])
            : NULL;
    for (int i = 0; i < SENDINGS; i++) {
        json_decref(digests[i]);
        free(details[i]);
    }
    json_decref(first);
    return detail;
}
