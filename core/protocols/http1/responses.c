/* The down lane: pairs each real response with the oldest exchange, and passes or edits it. */
#include "core/protocols/http1/http.h"

OUT_OF_LINE static void stop_reading(struct http *http, const char *reason)
{
    lane_stop(http, DOWN, reason);
    http_give_up(http, reason);
    while (http->oldest) {
        struct exchange *exchange = http->oldest;
        FOR_LIVE_FIRINGS (firing, exchange->draw.unit)
            if (!firing->applied || firing == exchange->answer.firing)
                firing_skipped(exchange->draw.unit, firing, reason);
        /* There is no place for the answer now. Its client must not wait for it for ever. */
        if (exchange->answer.firing)
            outlet_end(&http->outlet, UP, NULL);
        exchange_finish(http, exchange, DOWN);
    }
}

/* The server speaks with no request before it: a parting 408, or not HTTP at all. */
OUT_OF_LINE static void take_unasked(struct http *http, struct text input)
{
    bool is_http = text_begins(TEXT("HTTP/1."), text_first(input, TEXT("HTTP/1.").size));
    lane_stop(http, DOWN, NULL);
    http_give_up(http, is_http ? NULL : REASON_NOT_HTTP);
}

OUT_OF_LINE static void open_tunnel(struct http *http, enum method method)
{
    scope_set_wire(http->scope, WIRE_UNKNOWN);
    http->tunnel = true;
    http->lanes[DOWN].mode = LANE_PASSING;
    bool may_be_opened = method == METHOD_CONNECT && http->scope->snapshot->set->opens_tls;
    if (http->candidates.end && !may_be_opened)
        scope_report(http->scope, EVENT_NOTICE, NULL,
                     "the connection switched to another protocol, which HTTP rules do not see");
    http_give_up(http, NULL);
}

static void begin_response(struct http *http, struct text head)
{
    struct lane *lane = &http->lanes[DOWN];
    struct exchange *exchange = http->oldest;
    const struct message *response = &lane->reader.message;
    if (status_is_interim(response->status)) {
        if (response->status == 100 && exchange->go_ahead == GO_AHEAD_SENT && !lane->head_passed)
            exchange->go_ahead = GO_AHEAD_NONE;
        else
            outlet_pass(&http->outlet, DOWN, NULL, PART_OTHER, text_after(head, lane->head_passed));
        return;
    }

    if (exchange->draw.postponed)
        draw_at_response(&exchange->draw, http->scope, response->status);
    struct shipment shipment = {
        .direction = DOWN,
        .unit = exchange->draw.unit,
        .message = *response,
        .takes_chunks = !exchange->request.is_http_1_0,
    };
    lane->exchange = exchange;
    lane_begin_message(http, &shipment, head);
    if (response->upgrades)
        open_tunnel(http, response->method);
}

bool response_is_awaited(const struct exchange *exchange)
{
    return exchange->draw.postponed || exchange->go_ahead == GO_AHEAD_SENT ||
           unit_effects_on(exchange->draw.unit, DOWN);
}

static bool take_head(struct http *http, struct piece piece)
{
    struct lane *lane = &http->lanes[DOWN];
    if (piece.kind == PIECE_HEAD)
        return lane_gather(http, DOWN, piece.text,
                           response_is_awaited(http->oldest) && !lane->head_passed);
    if (lane->head.size && !lane_gather(http, DOWN, piece.text, true))
        return false;
    begin_response(http, lane->head.size ? buffer_text(&lane->head) : piece.text);
    lane_forget_head(http, DOWN);
    return true;
}

/* The server cannot be answering a request that it has not got, so it is about to close. What is
 * held or owed goes first. */
static void prepare_for_response(struct http *http)
{
    if (http->search && http->lanes[UP].exchange == http->oldest)
        search_end(http, "the server spoke before the request was complete");
    exchanges_settle(http, true);
}

size_t responses_read(struct http *http, struct text input)
{
    struct lane *lane = &http->lanes[DOWN];
    bool between = lane->reader.state == READER_IDLE;
    if (between && input.data[0] != '\r' && input.data[0] != '\n') {
        prepare_for_response(http);
        if (lane->mode == LANE_READING && !http->oldest)
            take_unasked(http, input);
        if (lane->mode != LANE_READING)
            return 0;
    }

    enum method method = http->oldest ? http->oldest->request.method : METHOD_OTHER;
    struct piece piece = reader_next(&lane->reader, input, method);
    switch (piece.kind) {
    case PIECE_INVALID:
        stop_reading(http, reader_complaint(&lane->reader, input));
        return 0;
    case PIECE_BLANK:
        outlet_pass(&http->outlet, DOWN, NULL, PART_OTHER, piece.text);
        break;
    case PIECE_HEAD:
    case PIECE_HEAD_END:
        if (!take_head(http, piece)) {
            stop_reading(http, REASON_NO_MEMORY);
            return 0;
        }
        break;
    default:
        lane_write(http, DOWN, piece);
    }
    if (piece.ends_message)
        lane_end_message(http, DOWN);
    return piece.text.size;
}
