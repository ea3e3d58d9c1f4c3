/* Transport-fault models, turned into rules. docs/models.md gives the mapping. */
#include "control/rules/document.h"
#include "control/rules/error.h"
#include "control/rules/js_regex.h"
#include "control/rules/pattern.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

#define MODEL_SCHEMA "wp-codebox/transport-fault-model/v1"
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The step fields that act on the response alone. */
#define RESPONSE_FIELDS                                                                            \
    "status", "body", "bodyBase64", "headers", "bandwidthBytesPerSecond", "chunkBytes",            \
        "timeoutMs", "truncateAfterBytes", "disconnectAfterBytes", "malformed"

/* NULL also for null and false. */
static const json_t *field(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_null(value) || json_is_false(value) ? NULL : value;
}

static bool field_is(const json_t *object, const char *name, const char *text)
{
    const char *value = plain_string(field(object, name));
    return value && !strcmp(value, text);
}

static const char *first_given(const json_t *object, const char *const names[])
{
    while (*names && !field(object, *names))
        names++;
    return *names;
}

/* -1 if it is not there. */
static int index_of(const char *text, const char *const names[])
{
    for (int i = 0; text && names[i]; i++)
        if (!strcmp(text, names[i]))
            return i;
    return -1;
}

static bool has_only(const json_t *object, const char *what, const char *const names[],
                     struct rules_error *error)
{
    error_at_key(error, NULL);
    if (!json_is_object(object))
        return REFUSE(error, "%s must be an object", what);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        if (index_of(name, names) < 0) {
            error_at_key(error, name);
            error_unknown(error, "field", name, names);
            return false;
        }
    }
    return true;
}

static bool expects(struct draft *draft, const char *name, bool holds, const char *what)
{
    error_at_key(draft->error, name);
    return holds || REFUSE(draft->error, "%s must be %s", name, what);
}

static bool exclusive(struct draft *draft, const json_t *step, const char *name,
                      const char *const others[])
{
    const char *other = field(step, name) ? first_given(step, others) : NULL;
    error_at_key(draft->error, name);
    return !other ||
           REFUSE(draft->error, "%s and %s cannot share a step; give each its own", name, other);
}

/* Takes `text` over, and reads no escapes in it. */
static bool set_literal(struct draft *draft, enum key_id key, char *text)
{
    json_t *json = bytes_to_json(text, strlen(text));
    bool set = draft_set_json(draft, &rules_keys[key], json);
    json_decref(json);
    free(text);
    return set;
}

static bool set_word(struct draft *draft, enum key_id key, const char *word)
{
    return draft_set_text(draft, &rules_keys[key], word);
}

static bool copy_field(struct draft *draft, const json_t *object, const char *name, enum key_id key)
{
    return !field(object, name) || draft_set_json(draft, &rules_keys[key], field(object, name));
}

static bool is_amount(struct draft *draft, const json_t *step, const char *name)
{
    const json_t *value = field(step, name);
    double number = json_number_value(value);
    return expects(draft, name, !value || (json_is_number(value) && number >= 0 && number < 1e15),
                   "a number, and not negative");
}

static bool copy_amount(struct draft *draft, const json_t *step, const char *name, enum key_id key,
                        const char *unit)
{
    return is_amount(draft, step, name) &&
           (!field(step, name) ||
            set_literal(draft, key,
                        text_printf("%.6f%s", json_number_value(field(step, name)), unit)));
}

static bool copy_headers(struct draft *draft, const json_t *object, enum key_id key)
{
    const json_t *headers = field(object, "headers");
    if (!expects(draft, "headers", !headers || json_is_object(headers), "an object"))
        return false;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)headers, name, value) {
        if (!expects(draft, "headers", plain_string(value) && !strchr(name, ':'),
                     "names with text values") ||
            !set_literal(draft, key, text_printf("%s: %s", name, plain_string(value))))
            return false;
    }
    return true;
}

static bool copy_exact(struct draft *draft, const json_t *match, const char *name, enum key_id key)
{
    const char *text = plain_string(field(match, name));
    return !field(match, name) ||
           (expects(draft, name, text, "a string") && set_literal(draft, key, glob_quote(text)));
}

static bool copy_pattern(struct draft *draft, const json_t *match)
{
    const char *pattern = plain_string(field(match, "pathPattern"));
    if (!field(match, "pathPattern"))
        return true;
    if (!expects(draft, "pathPattern", pattern, "a string"))
        return false;
    char *posix;
    const char *problem = js_regex_translate(pattern, &posix);
    if (problem)
        return REFUSE(draft->error, "pathPattern '%.60s' has %s, which POSIX cannot express",
                      pattern, problem);
    return set_literal(draft, KEY_PATH_REGEX, posix);
}

static bool needs_request(const json_t *match)
{
    return first_given(match, NAMES("method", "path", "pathPattern")) ||
           json_object_size(field(match, "headers"));
}

static bool read_request_match(struct draft *draft, const json_t *match)
{
    if (!needs_request(match) && !field(match, "host") && !set_word(draft, KEY_PATH, "*"))
        return false;
    return copy_exact(draft, match, "host", KEY_HOST) &&
           copy_field(draft, match, "method", KEY_METHOD) &&
           copy_exact(draft, match, "path", KEY_PATH) && copy_pattern(draft, match) &&
           copy_headers(draft, match, KEY_HEADER);
}

static bool read_answer(struct draft *draft, const json_t *step)
{
    const json_t *body = field(step, "body");
    const json_t *base64 = field(step, "bodyBase64");
    bool invented = (body || base64) && !field(step, "passthrough");
    if (!exclusive(draft, step, "body", NAMES("bodyBase64")) ||
        !expects(draft, "body", !body || json_is_string(body), "a string") ||
        !copy_field(draft, step, "status", invented ? KEY_STATUS : KEY_SET_STATUS) ||
        !copy_field(draft, step, "body", KEY_BODY) || !copy_headers(draft, step, KEY_SET_HEADER))
        return false;
    if (!base64)
        return true;
    json_t *encoded = must(json_pack("{sO}", "base64", base64));
    struct bytes decoded = {0};
    bool read = expects(draft, "bodyBase64", bytes_from_json(encoded, &decoded), "base64") &&
                draft_set_json(draft, &rules_keys[KEY_BODY], encoded);
    free(decoded.data);
    json_decref(encoded);
    return read;
}

static bool read_delay(struct draft *draft, const json_t *step, enum key_id key)
{
    const json_t *delay = field(step, "delayMs");
    const json_t *timeout = field(step, "timeoutMs");
    if (!is_amount(draft, step, "delayMs") || !is_amount(draft, step, "timeoutMs"))
        return false;
    double total_ms = json_number_value(delay) + json_number_value(timeout);
    return (!delay && !timeout) || set_literal(draft, key, text_printf("%.6fms", total_ms));
}

static bool read_cut(struct draft *draft, const json_t *step)
{
    bool refuses = field_is(step, "connection", "refuse");
    bool half_closes = field_is(step, "connection", "half-close");
    bool resets = refuses || field_is(step, "connection", "reset") || field(step, "timeoutMs");
    if (!exclusive(draft, step, "timeoutMs", NAMES("connection", "disconnectAfterBytes")) ||
        !expects(draft, "connection", !field(step, "connection") || resets || half_closes,
                 "reset, half-close or refuse"))
        return false;
    if (refuses && (!exclusive(draft, step, "connection",
                               NAMES(RESPONSE_FIELDS, "responseCorruption", "requestCorruption")) ||
                    !set_word(draft, KEY_STREAM, "up")))
        return false;
    if (!resets && !half_closes && !field(step, "disconnectAfterBytes"))
        return true;
    const char *cut = half_closes ? "half_close" : "close";
    return set_word(draft, KEY_CUT, resets ? "reset" : cut) &&
           copy_amount(draft, step, "disconnectAfterBytes", KEY_CUT_AFTER, "B");
}

/* Leaves `*kind` NULL if the step has no such field. */
static bool read_kind(struct draft *draft, const json_t *step, const char *name, const char **kind)
{
    int place = index_of(plain_string(field(step, name)),
                         NAMES("flip-byte", "invalid-encoding", "truncate"));
    static const char *const kinds[] = {"flip_byte", "invalid_encoding", "half"};
    *kind = place < 0 ? NULL : kinds[place];
    return expects(draft, name, *kind || !field(step, name),
                   "flip-byte, invalid-encoding or truncate");
}

static bool read_corruption(struct draft *draft, const json_t *step)
{
    const json_t *malformed = field(step, "malformed");
    const char *request;
    const char *response;
    if (!expects(draft, "malformed", !malformed || json_is_true(malformed), "a boolean") ||
        !read_kind(draft, step, "requestCorruption", &request) ||
        !read_kind(draft, step, "responseCorruption", &response))
        return false;
    /* One `mangle` serves where the step's `stream` moves no other effect, and doubles no delay. */
    if (request && !first_given(step, NAMES(RESPONSE_FIELDS, "connection")) &&
        (!response || (request == response && !first_given(step, NAMES("delayMs", "jitterMs")))))
        return set_word(draft, KEY_MANGLE, request) &&
               set_word(draft, KEY_STREAM, response ? "both" : "up");
    return (!request || set_word(draft, KEY_MANGLE_REQUEST, request)) &&
           (!(malformed || response) ||
            set_literal(draft, KEY_MANGLE,
                        text_printf("%s%s%s", malformed ? "malformed" : "",
                                    malformed && response ? "," : "", response ?: "")));
}

/* A rate or a size of 0 means that there is no limit. */
static bool copy_limit(struct draft *draft, const json_t *step, const char *name, enum key_id key,
                       const char *unit)
{
    return is_amount(draft, step, name) &&
           (json_number_value(field(step, name)) == 0 || copy_amount(draft, step, name, key, unit));
}

static bool read_exchange_step(struct draft *draft, const json_t *step)
{
    return read_answer(draft, step) && read_delay(draft, step, KEY_DELAY) &&
           copy_amount(draft, step, "jitterMs", KEY_JITTER, "ms") &&
           copy_limit(draft, step, "bandwidthBytesPerSecond", KEY_BANDWIDTH, "B/s") &&
           copy_limit(draft, step, "chunkBytes", KEY_RECHUNK, "B") &&
           copy_amount(draft, step, "truncateAfterBytes", KEY_TRUNCATE, "B") &&
           read_cut(draft, step) && read_corruption(draft, step);
}

/* Whether the step can act while the connection is being made. */
static bool acts_at_connect(const json_t *step)
{
    return !first_given(step, NAMES(RESPONSE_FIELDS, "responseCorruption", "requestCorruption",
                                    "jitterMs")) &&
           (field(step, "connection") ? field_is(step, "connection", "refuse")
                                      : field(step, "remapHost") || !field(step, "delayMs"));
}

static bool read_connect_match(struct draft *draft, const json_t *match, uint16_t *port)
{
    const char *host = plain_string(field(match, "host"));
    struct place endpoint;
    if (!field(match, "host"))
        return true;
    if (!expects(draft, "host", host, "a string"))
        return false;
    if (endpoint_read(host, &endpoint))
        return set_word(draft, KEY_PEER, host);
    *port = endpoint.port;
    return set_word(draft, KEY_PEER, endpoint.host) &&
           set_literal(draft, KEY_PORT, text_printf("%u", *port));
}

/* The host and port of a URL, for free(). */
static char *endpoint_of_url(const char *url)
{
    struct evhttp_uri *uri = evhttp_uri_parse(url);
    const char *scheme = uri ? evhttp_uri_get_scheme(uri) ?: "" : "";
    int port = uri ? evhttp_uri_get_port(uri) : -1;
    if (port < 0)
        port = !strcasecmp(scheme, "http") ? 80 : !strcasecmp(scheme, "https") ? 443 : -1;
    char *endpoint = port < 0 || !evhttp_uri_get_host(uri)
                         ? text_printf("%s", url)
                         : text_printf("%s:%d", evhttp_uri_get_host(uri), port);
    if (uri)
        evhttp_uri_free(uri);
    return endpoint;
}

static bool read_connect_step(struct draft *draft, const json_t *step, uint16_t port)
{
    const char *target = plain_string(field(step, "remapHost"));
    if (!exclusive(draft, step, "remapHost", NAMES("connection")) ||
        !read_delay(draft, step, KEY_CONNECT_DELAY))
        return false;
    if (!field(step, "remapHost"))
        return !field(step, "connection") || set_word(draft, KEY_CONNECT, "refuse");
    if (!expects(draft, "remapHost", target, "a string"))
        return false;
    if (strstr(target, "://"))
        return set_literal(draft, KEY_REDIRECT, endpoint_of_url(target));
    if (!peer_read(target, &(struct place){0}) && !port)
        return REFUSE(draft->error, "host-remap is unsupported without a port; add one to "
                                    "remapHost, or to the match's host");
    if (!peer_read(target, &(struct place){0}))
        return set_literal(draft, KEY_REDIRECT, text_printf("%s:%u", target, port));
    return set_word(draft, KEY_REDIRECT, target);
}

static bool pass_if_empty(struct draft *draft)
{
    for (size_t key = 0; key < KEYS; key++)
        if (draft->steps[draft->step_count - 1].values[key])
            return true;
    return set_word(draft, KEY_PASS, "yes");
}

/* A rule that refuses or remaps, and needs no request to do so, acts on connections. */
static bool choose_unit(struct draft *draft, const json_t *match, const json_t *sequence,
                        bool *connects)
{
    bool remaps = false;
    bool refuses = false;
    bool possible = !needs_request(match);
    for (size_t i = 0; i < json_array_size(sequence); i++) {
        const json_t *step = json_array_get(sequence, i);
        remaps |= field(step, "remapHost") != NULL;
        refuses |= field_is(step, "connection", "refuse");
        possible &= acts_at_connect(step);
    }
    *connects = possible && (remaps || (refuses && !field(match, "host")));
    error_at_key(draft->error, "remapHost");
    if (remaps && !possible)
        return REFUSE(draft->error,
                      "host-remap is unsupported here: it acts before there is a request, so match "
                      "on host alone, and let the other steps remap, refuse or pass through");
    return !remaps || set_word(draft, KEY_SIDE, "client");
}

static bool read_sequence(struct draft *draft, const json_t *sequence, bool connects, uint16_t port)
{
    for (size_t i = 0; i < json_array_size(sequence); i++) {
        const json_t *step = json_array_get(sequence, i);
        const json_t *through = field(step, "passthrough");
        if (!draft_open_step(draft) ||
            !has_only(step, "a step",
                      NAMES(RESPONSE_FIELDS, "delayMs", "jitterMs", "connection", "remapHost",
                            "responseCorruption", "requestCorruption", "passthrough", "metadata"),
                      draft->error) ||
            !expects(draft, "passthrough", !through || json_is_true(through), "a boolean") ||
            !(connects ? read_connect_step(draft, step, port) : read_exchange_step(draft, step)) ||
            !pass_if_empty(draft) || !copy_field(draft, step, "metadata", KEY_STEP_METADATA))
            return false;
        draft_close_step(draft);
    }
    return true;
}

static bool read_rule(struct draft *draft, const json_t *rule)
{
    const char *id = plain_string(field(rule, "id"));
    const json_t *match = field(rule, "match");
    const json_t *sequence = field(rule, "sequence");
    bool connects;
    uint16_t port = 0;
    return (!id || draft_name(draft, id)) &&
           has_only(rule, "a rule", NAMES("id", "match", "sequence", "repeat", "metadata"),
                    draft->error) &&
           expects(draft, "id", id, "given for each rule, as a string") &&
           (!match ||
            has_only(match, "match", NAMES("host", "method", "path", "pathPattern", "headers"),
                     draft->error)) &&
           expects(draft, "headers",
                   !field(match, "headers") || json_is_object(field(match, "headers")),
                   "an object") &&
           expects(draft, "sequence", json_array_size(sequence), "an array of one or more steps") &&
           choose_unit(draft, match, sequence, &connects) &&
           (connects ? read_connect_match(draft, match, &port)
                     : read_request_match(draft, match)) &&
           set_word(draft, KEY_FINAL, "yes") && copy_field(draft, rule, "repeat", KEY_REPEAT) &&
           copy_field(draft, rule, "metadata", KEY_METADATA) &&
           read_sequence(draft, sequence, connects, port);
}

static bool copy_setting(struct collection *collection, const json_t *model, const char *name,
                         const char *setting_name)
{
    const struct rules_key *setting = setting_find(setting_name);
    const json_t *value = field(model, name);
    error_at_key(collection->error, name);
    return !value || (setting->repeats && json_is_array(value) && !json_array_size(value)) ||
           collection_set(collection, setting, value_from_json(setting, value, collection->error));
}

json_t *document_from_model(const json_t *model, struct rules_error *error)
{
    error_at_key(error, "schema");
    if (!field_is(model, "schema", MODEL_SCHEMA))
        return REFUSE_NULL(error, "the only schema known is " MODEL_SCHEMA);
    const json_t *rules = field(model, "rules");
    struct collection collection = collection_begin(error);
    bool read = has_only(model, "a model",
                         NAMES("schema", "seed", "rules", "redactHeaders", "metadata"), error) &&
                (json_is_array(rules) || REFUSE(error, "rules must be an array")) &&
                copy_setting(&collection, model, "seed", "seed") &&
                copy_setting(&collection, model, "redactHeaders", "redact_headers") &&
                copy_setting(&collection, model, "metadata", "metadata");
    for (size_t i = 0; read && i < json_array_size(rules); i++) {
        struct draft draft = draft_begin(RULES_NO_FILES, NULL, error);
        read = read_rule(&draft, json_array_get(rules, i));
        read = collection_add(&collection, draft_finish(&draft, read));
    }
    return collection_finish(&collection, read);
}
