/* `status`, and the refusal of `rate_limit`: an answer in place of the real handler's. */
#include "core/base/choice.h"
#include "core/effects/http/effects.h"
#include "core/protocols/http1/draw.h"
#include "core/protocols/http1/head.h"

static struct answer answer_of(struct unit *unit, struct firing *firing)
{
    const struct step *step = firing->step;
    struct answer answer = {firing, 429, 0};
    if (step->effects & BIT(EFFECT_RATE_LIMIT)) {
        answer.retry_after_s = (rate_limit_wait_ns(unit, firing) + NS_PER_S - 1) / NS_PER_S;
        if (!answer.retry_after_s)
            return (struct answer){0};
    }
    if (step->statuses.count) {
        const uint16_t *statuses = ruleset_at(firing->snapshot->set, step->statuses);
        uint64_t bits = choice_mix(firing->key, CHOICE_STATUS);
        answer.status = statuses[choice_below(bits, step->statuses.count)];
    }
    return answer;
}

struct answer answer_choose(struct unit *unit)
{
    FOR_LIVE_FIRINGS (firing, unit) {
        if (!(firing->step->effects & ANSWER_EFFECTS))
            continue;
        struct answer answer = answer_of(unit, firing);
        if (answer.firing)
            return answer;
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

struct message answer_write(const struct answer *answer, const struct message *request, bool closes,
                            struct buffer *head, struct buffer *body)
{
    struct digits digits;
    buffer_add(head, TEXT("HTTP/1.1 "));
    buffer_add(head, text_number(&digits, answer->status, 10));
    buffer_add(head, TEXT(" "));
    buffer_add(head, status_phrase(answer->status));
    buffer_add(head, TEXT("\r\n\r\n"));

    bool opens_tunnel = request->method == METHOD_CONNECT && answer->status / 100 == 2;
    bool has_body = status_has_body(answer->status) && !opens_tunnel;
    if (has_body) {
        write_body(answer, body);
        head_add(head, TEXT("Content-Type"), content_type_of(buffer_text(body)));
        head_add(head, TEXT("Content-Length"), text_number(&digits, body->size, 10));
    }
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
