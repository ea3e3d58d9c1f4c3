#include "control/daemon/api_request.h"

#include "control/daemon/daemon.h"
#include "control/daemon/render.h"
#include "control/rules/rules.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

const char *request_header(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

void reply_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

void reply_send(struct evhttp_request *request, enum status status, const char *content_type)
{
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
        char *length = text_printf("%zu", evbuffer_get_length(body));
        reply_header(request, "Content-Length", length);
        free(length);
        evbuffer_drain(body, evbuffer_get_length(body)); /* libevent would send it */
    }
    if (status == STATUS_UNAUTHORIZED || status == STATUS_FORBIDDEN)
        reply_header(request, "Connection", "close"); /* its body may be unread: see gate.h */
    if (content_type)
        reply_header(request, "Content-Type", content_type);
    evhttp_send_reply(request, (int)status, status == STATUS_TOO_MANY ? "Too Many Requests" : NULL,
                      NULL);
}

void reply_text(struct evhttp_request *request, const char *text)
{
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    reply_send(request, STATUS_OK, "text/plain; charset=utf-8");
}

void reply_done(struct evhttp_request *request)
{
    reply_send(request, STATUS_NO_CONTENT, NULL);
}

void reply_json(struct evhttp_request *request, enum status status, json_t *value)
{
    char *line = render_line(value);
    json_decref(value);
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", line);
    free(line);
    reply_send(request, status, "application/json");
}

bool reply_error(struct evhttp_request *request, enum status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);
    reply_json(request, status, json_pack("{so}", "error", render_text(text)));
    free(text);
    return false;
}

static bool is_listed(const char *name, const char *list)
{
    size_t length = strlen(name);
    for (; *list; list = strchr(list, ' ') + 1)
        if (strcspn(list, " ") == length && strncmp(list, name, length) == 0)
            return true;
    return false;
}

bool api_request_read_query(struct api_request *call, const char *known)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    if (evhttp_parse_query_str(query ? query : "", &call->query) != 0 ||
        (query && strstr(query, "%00")))
        return reply_error(call->request, STATUS_BAD_REQUEST,
                           "the query must be NAME=VALUE pairs of text, joined by &");
    for (struct evkeyval *pair = call->query.tqh_first; pair; pair = pair->next.tqe_next) {
        if (!is_listed(pair->key, known))
            return reply_error(call->request, STATUS_BAD_REQUEST,
                               "unknown query parameter '%.64s'; this route takes %.*s", pair->key,
                               (int)(*known ? strlen(known) - 1 : strlen("none")),
                               *known ? known : "none");
        if (evhttp_find_header(&call->query, pair->key) != pair->value)
            return reply_error(call->request, STATUS_BAD_REQUEST,
                               "the query parameter '%s' is given twice", pair->key);
    }
    return true;
}

bool api_request_read_body(struct api_request *call)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);
    const unsigned char *start = evbuffer_pullup(input, (ssize_t)strlen(byte_order_mark));
    if (start && memcmp(start, byte_order_mark, strlen(byte_order_mark)) == 0)
        evbuffer_drain(input, strlen(byte_order_mark));
    size_t size = evbuffer_get_length(input);
    if (!size)
        return reply_error(call->request, STATUS_BAD_REQUEST, "this request needs a JSON body");

    json_error_t error;
    call->body =
        json_text_read(must(evbuffer_pullup(input, -1)), size,
                       JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, JSON_DOCUMENT_LEVELS, &error);
    evbuffer_drain(input, size);
    if (!call->body && !error.line)
        return reply_error(call->request, STATUS_BAD_REQUEST, "%s", error.text);
    return call->body ||
           reply_error(call->request, STATUS_BAD_REQUEST, "bad JSON at line %d, column %d: %s",
                       error.line, error.column, error.text);
}

bool api_request_number(const struct api_request *call, const char *name, unsigned low,
                        unsigned high, unsigned *number)
{
    const char *text = evhttp_find_header(&call->query, name);
    uint64_t value = *number;
    if (text && (!text_to_number(text, &value) || value < low || value > high))
        return reply_error(call->request, STATUS_BAD_REQUEST,
                           "%s takes a whole number from %u to %u, not '%.64s'", name, low, high,
                           text);
    *number = (unsigned)value;
    return true;
}

bool api_request_choice(const struct api_request *call, const char *name, const char *if_false,
                        const char *if_true, bool *choice)
{
    const char *text = evhttp_find_header(&call->query, name);
    if (!text)
        return true;
    *choice = strcmp(text, if_true) == 0;
    return *choice || strcmp(text, if_false) == 0 ||
           reply_error(call->request, STATUS_BAD_REQUEST, "%s takes %s or %s, not '%.64s'", name,
                       if_true, if_false, text);
}

bool api_request_members(const struct api_request *call, const char *known)
{
    if (!json_is_object(call->body))
        return reply_error(call->request, STATUS_BAD_REQUEST, "the body must be a JSON object");
    const char *name;
    const json_t *value;
    json_object_foreach (call->body, name, value)
        if (!is_listed(name, known))
            return reply_error(call->request, STATUS_BAD_REQUEST,
                               "unknown member '%.64s'; this route takes %.*s", name,
                               (int)strlen(known) - 1, known);
    return true;
}

bool api_request_text(const struct api_request *call, const char *name, const char **text)
{
    const json_t *value = json_object_get(call->body, name);
    *text = json_string_value(value);
    return !value || json_is_null(value) || (*text && strlen(*text) == json_string_length(value)) ||
           reply_error(call->request, STATUS_BAD_REQUEST, "%s takes text, with no NUL", name);
}

bool api_request_pick(const struct api_request *call, const char *name, const char *const *choices,
                      unsigned *place)
{
    const char *text = NULL;
    if (!api_request_text(call, name, &text))
        return false;
    char listed[128] = "";
    for (*place = 0; choices[*place]; ++*place) {
        if (text && strcmp(text, choices[*place]) == 0)
            return true;
        size_t size = strlen(listed);
        (void)snprintf(listed + size, sizeof listed - size, "%s%s", size ? ", " : "",
                       choices[*place]);
    }
    return reply_error(call->request, STATUS_BAD_REQUEST, "the %s is one of %s; not '%.64s'", name,
                       listed, text ?: "");
}

void reply_bad_rule(struct evhttp_request *request, const struct rules_error *error)
{
    json_t *answer = json_pack("{so}", "error", render_text(error->text));
    if (*error->rule)
        json_object_set_new(answer, "rule", render_text(error->rule));
    if (*error->key)
        json_object_set_new(answer, "key", render_text(error->key));
    if (error->step)
        json_object_set_new(answer, "step", json_integer(error->step));
    reply_json(request, STATUS_BAD_REQUEST, answer);
}

void reply_warning(struct evhttp_request *request, const char *text)
{
    char *printable = text_printable(text);
    size_t count = 0;
    const struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    for (const struct evkeyval *header = headers->tqh_first; header; header = header->next.tqe_next)
        count += strcmp(header->key, WARNING_HEADER) == 0;
    if (count < WARNINGS_MAX)
        reply_header(request, WARNING_HEADER, printable);
    free(printable);
}
