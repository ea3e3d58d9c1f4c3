#include "core/protocols/http1/answer.h"

#include "core/effects/http/effects.h"
#include "core/protocols/http1/head.h"

struct text status_phrase(uint16_t status)
{
    static const struct {
        uint16_t status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {205, "Reset Content"},
        {206, "Partial Content"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {303, "See Other"},
        {304, "Not Modified"},
        {307, "Temporary Redirect"},
        {308, "Permanent Redirect"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {402, "Payment Required"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {406, "Not Acceptable"},
        {407, "Proxy Authentication Required"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {410, "Gone"},
        {411, "Length Required"},
        {412, "Precondition Failed"},
        {413, "Content Too Large"},
        {414, "URI Too Long"},
        {415, "Unsupported Media Type"},
        {416, "Range Not Satisfiable"},
        {417, "Expectation Failed"},
        {418, "I'm a Teapot"},
        {421, "Misdirected Request"},
        {422, "Unprocessable Content"},
        {423, "Locked"},
        {425, "Too Early"},
        {426, "Upgrade Required"},
        {428, "Precondition Required"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {451, "Unavailable For Legal Reasons"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
        {505, "HTTP Version Not Supported"},
        {507, "Insufficient Storage"},
        {511, "Network Authentication Required"},
    };
    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++)
        if (phrases[i].status == status)
            return (struct text){phrases[i].phrase, strlen(phrases[i].phrase)};
    return status >= 400 ? TEXT("Error") : TEXT("Status");
}

/* A browser would ask its user for a password if the scheme were Basic. */
void status_add_required(struct buffer *head, uint16_t status)
{
    static const struct {
        uint16_t status;
        const char *name;
        const char *value;
    } required[] = {
        {401, "WWW-Authenticate", "Bearer realm=\"snag\""},
        {405, "Allow", "OPTIONS"},
        {407, "Proxy-Authenticate", "Bearer realm=\"snag\""},
        {426, "Upgrade", "HTTP/2.0"},
    };
    for (size_t i = 0; !head->failed && i < sizeof required / sizeof *required; i++) {
        struct text name = {required[i].name, strlen(required[i].name)};
        if (required[i].status == status &&
            !head_next_named(buffer_text(head), name, &(struct field){0}))
            head_add(head, name, (struct text){required[i].value, strlen(required[i].value)});
    }
}

static void reflect(struct buffer *fields, struct text start, struct text value)
{
    if (!value.size || text_find(value, '\n') < value.size || text_find(value, '\r') < value.size)
        return;
    buffer_add(fields, start);
    buffer_add(fields, value);
    buffer_add(fields, TEXT("\r\n"));
}

void answer_admit_origin(const struct request *request, struct buffer *fields)
{
    struct text head = request->head;
    reflect(fields, TEXT("Access-Control-Allow-Origin: "), head_value(head, TEXT("Origin")));
    if (!fields->size)
        return;
    buffer_add(fields, TEXT("Access-Control-Allow-Credentials: true\r\n"
                            "Access-Control-Expose-Headers: Retry-After, WWW-Authenticate, *\r\n"
                            "Vary: Origin\r\n"));
    reflect(fields, TEXT("Access-Control-Allow-Methods: "),
            head_value(head, TEXT("Access-Control-Request-Method")));
    reflect(fields, TEXT("Access-Control-Allow-Headers: "),
            head_value(head, TEXT("Access-Control-Request-Headers")));
    if (fields->failed)
        buffer_clear(fields);
}

struct answer answer_of_stub(const struct request *request)
{
    static const struct step plain;
    static struct firing none = {.step = &plain, .applied = true, .skipped = true};
    return (struct answer){&none, .status = request_is_preflight(request) ? 204 : 502};
}

struct answer answer_choose(struct unit *unit)
{
    static const struct answerer *const answerers[EFFECTS] = {HANDLERS(answerer)};
    FOR_LIVE_FIRINGS (firing, unit) {
        struct answer answer = {.firing = firing};
        bool answers = firing->step->effects & ANSWER_EFFECTS;
        FOR_EFFECTS (effect, firing->step->effects & ANSWER_EFFECTS)
            answers &= answerers[effect]->answer(unit, &answer);
        if (answers) {
            firing->status = answer.status;
            return answer;
        }
    }
    return (struct answer){0};
}

static void write_body(const struct answer *answer, struct buffer *body)
{
    const struct firing *firing = answer->firing;
    if (firing->step->effects & BIT(EFFECT_BODY)) {
        buffer_add(body, text_of(firing->snapshot->set, firing->step->body));
        return;
    }
    struct digits digits;
    buffer_add(body, TEXT("{\"error\":\""));
    buffer_add(body, status_phrase(answer->status));
    buffer_add(body, TEXT("\",\"status\":"));
    buffer_add(body, text_number(&digits, answer->status, 10));
    buffer_add(body, TEXT(",\"source\":\"snag\"}\n"));
}

static struct text content_type_of(struct text body)
{
    body = text_trim(body);
    if (text_begins(body, TEXT("{")) || text_begins(body, TEXT("[")))
        return TEXT("application/json");
    return TEXT("text/plain; charset=utf-8");
}

static void add_grpc_fields(const struct firing *firing, struct buffer *head)
{
    struct digits digits;
    head_add(head, TEXT("Content-Type"), GRPC_CONTENT_TYPE);
    head_add(head, TEXT("Content-Length"), TEXT("0"));
    head_add(head, TEXT("grpc-status"), text_number(&digits, firing->step->grpc_status, 10));

    struct text text = firing->step->effects & BIT(EFFECT_BODY)
                           ? text_of(firing->snapshot->set, firing->step->body)
                           : TEXT("injected by snag");
    struct buffer encoded = {.runtime = head->runtime};
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        char escape[] = {'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
        bool is_plain =
            (byte > ' ' && byte <= '~' && byte != '%') || (byte == ' ' && i && i + 1 < text.size);
        buffer_add(&encoded, is_plain ? (struct text){&text.data[i], 1}
                                      : (struct text){escape, sizeof escape});
    }
    head->failed |= encoded.failed;
    if (encoded.size)
        head_add(head, TEXT("grpc-message"), buffer_text(&encoded));
    buffer_clear(&encoded);
}

struct message answer_write(const struct answer *answer, const struct message *request, bool closes,
                            struct text fields, struct buffer *head, struct buffer *body)
{
    struct digits digits;
    buffer_add(head, TEXT("HTTP/1.1 "));
    buffer_add(head, text_number(&digits, answer->status, 10));
    buffer_add(head, TEXT(" "));
    buffer_add(head, status_phrase(answer->status));
    buffer_add(head, TEXT("\r\n"));
    buffer_add(head, fields);
    buffer_add(head, TEXT("\r\n"));

    bool opens_tunnel = request->method == METHOD_CONNECT && answer->status / 100 == 2;
    bool has_body = status_has_body(answer->status) && !opens_tunnel;
    if (answer->is_grpc) {
        add_grpc_fields(answer->firing, head);
    } else if (has_body && !status_has_content(answer->status)) {
        head_add(head, TEXT("Content-Length"), TEXT("0"));
    } else if (has_body) {
        write_body(answer, body);
        head_add(head, TEXT("Content-Type"), content_type_of(buffer_text(body)));
        head_add(head, TEXT("Content-Length"), text_number(&digits, body->size, 10));
    }
    status_add_required(head, answer->status);
    if (answer->retry_after_s)
        head_add(head, TEXT("Retry-After"), text_number(&digits, answer->retry_after_s, 10));
    if (closes)
        head_add(head, TEXT("Connection"), TEXT("close"));

    if (request->method == METHOD_HEAD) {
        has_body = false;
        body->size = 0;
    }
    return (struct message){
        .framing = has_body ? FRAMING_LENGTH : FRAMING_NONE,
        .method = request->method,
        .size = body->size,
        .status = answer->status,
        .keeps_alive = !closes,
        .upgrades = opens_tunnel,
    };
}
