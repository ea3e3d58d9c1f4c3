/* The queue of exchanges, and the invented responses that wait in it for their turn. */
#include "core/protocols/http1/http.h"

struct exchange *exchange_open(struct http *http, const struct message *request)
{
    struct exchange *exchange =
        http->resident_in_use ? runtime_of(http)->take(sizeof *exchange) : &http->resident;
    if (!exchange)
        return NULL;
    http->resident_in_use = true;
    *exchange = (struct exchange){.request = *request};
    *(http->oldest ? &http->newest->next : &http->oldest) = exchange;
    http->newest = exchange;
    if (http->lingering) {
        unit_release(http->lingering);
        http->lingering = NULL;
    }
    return exchange;
}

static void exchange_free(struct http *http, struct exchange *exchange)
{
    draw_clear(&exchange->draw, http->scope);
    if (exchange->fields) {
        buffer_clear(exchange->fields);
        runtime_of(http)->give(exchange->fields, sizeof *exchange->fields);
    }
    if (exchange == &http->resident)
        http->resident_in_use = false;
    else
        runtime_of(http)->give(exchange, sizeof *exchange);
}

/* An edit that found nothing to work on must not look as if it had been tested. */
OUT_OF_LINE static void report_idle_firings(const struct exchange *exchange)
{
    struct unit *unit = exchange->draw.unit;
    FOR_LIVE_FIRINGS (firing, unit) {
        uint64_t effects = firing->step->effects;
        if (firing->applied || (effects & CHANCE_EFFECTS))
            continue;
        if (exchange->answer.firing && (effects & ANSWER_EFFECTS))
            firing_skipped(unit, firing, "an earlier rule answered the request");
        else if (exchange->answer.firing && firing->step->directions == BIT(UP))
            firing_skipped(unit, firing, "the request was answered, so it did not travel");
        else if (!(effects & BYTE_EFFECTS))
            firing_skipped(unit, firing, "the edit found nothing to change");
    }
}

static bool outlives_exchange(const struct http *http, const struct unit *unit)
{
    uint64_t effects = unit_effects_on(unit, DOWN) | unit_effects_on(unit, UP);
    return effects & (http->tunnel ? BYTE_EFFECTS : LINGERING_EFFECTS);
}

void exchange_finish(struct http *http, struct exchange *exchange, enum direction direction)
{
    struct unit *unit = exchange->draw.unit;
    exchange->done[direction] = true;
    if (direction == DOWN) {
        http->oldest = exchange->next;
        if (unit && !http->lingering && (http->tunnel || !http->oldest) &&
            outlives_exchange(http, unit))
            http->lingering = unit_hold(unit);
    }
    if (!exchange->done[DOWN] || !exchange->done[UP])
        return;
    if (unit)
        report_idle_firings(exchange);
    exchange_free(http, exchange);
}

void exchanges_clear(struct http *http)
{
    struct exchange *sending = http->lanes[UP].exchange;
    if (sending && sending->done[DOWN])
        exchange_free(http, sending);
    while (http->oldest) {
        struct exchange *exchange = http->oldest;
        http->oldest = exchange->next;
        exchange_free(http, exchange);
    }
}

/* A server's idle timer would not see swallowed requests, and would close a busy connection. A
 * client that has not sent all of its body may or may not go on with it. */
static bool answer_closes(const struct http *http, const struct exchange *exchange)
{
    return http->scope->ends.side == SIDE_SERVER || http_is_stream(http) ||
           !exchange->request.keeps_alive || exchange->request.is_http_1_0 ||
           exchange->request.method == METHOD_CONNECT || !exchange->done[UP] ||
           http->lanes[UP].mode == LANE_CLOSED;
}

static void write_answer(struct http *http, const struct exchange *exchange, bool closes)
{
    struct unit *unit = exchange->draw.unit;
    struct buffer head = {.runtime = runtime_of(http)};
    struct buffer body = {.runtime = runtime_of(http)};
    struct shipment shipment = {
        .runtime = runtime_of(http),
        .outlet = &http->outlet,
        .direction = DOWN,
        .unit = unit,
        .message =
            answer_write(&exchange->answer, &exchange->request, closes,
                         exchange->fields ? buffer_text(exchange->fields) : TEXT(""), &head, &body),
        .takes_chunks = !exchange->request.is_http_1_0,
    };
    if (head.failed || body.failed) {
        firing_skipped(unit, exchange->answer.firing, REASON_NO_MEMORY);
        outlet_end(&http->outlet, DOWN, NULL);
    } else {
        struct editor *editor = editor_begin(&shipment, buffer_text(&head));
        if (editor) {
            editor_write(editor, (struct piece){PIECE_BODY, true, buffer_text(&body)});
            editor_end(editor);
        } else {
            outlet_emit(&http->outlet, DOWN, unit, PART_BODY, buffer_text(&body));
        }
    }
    buffer_clear(&head);
    buffer_clear(&body);
}

OUT_OF_LINE static void send_answer(struct http *http, struct exchange *exchange)
{
    bool closes = answer_closes(http, exchange);
    write_answer(http, exchange, closes);
    if (closes) {
        outlet_end(&http->outlet, DOWN, exchange->draw.unit);
        outlet_end(&http->outlet, UP, NULL);
        http->lanes[DOWN].mode = http->lanes[UP].mode = LANE_CLOSED;
    }
    exchange_finish(http, exchange, DOWN);
}

void exchanges_settle(struct http *http, bool at_once)
{
    struct lane *down = &http->lanes[DOWN];
    while (http->oldest && down->mode == LANE_READING && down->reader.state == READER_IDLE) {
        struct exchange *exchange = http->oldest;
        if (exchange->go_ahead == GO_AHEAD_OWED) {
            outlet_emit(&http->outlet, DOWN, NULL, PART_OTHER,
                        TEXT("HTTP/1.1 100 Continue\r\n\r\n"));
            exchange->go_ahead = GO_AHEAD_SENT;
        }
        /* A client that is still sending may take an early answer for a broken connection. A stream
         * with no length may not end before it is answered. */
        bool client_waits = exchange->done[UP] || exchange->request.framing == FRAMING_CLOSE ||
                            (exchange->expects_continue && exchange->go_ahead == GO_AHEAD_NONE);
        if (!exchange->answer.firing ||
            !(client_waits || at_once || exchange->answer.firing->step->is_early))
            return;
        send_answer(http, exchange);
    }
    if (!http->oldest && http->giving_up && down->mode == LANE_READING)
        down->mode = LANE_PASSING;
}
