/* The up lane: finds requests, draws their rules, and passes, edits or swallows them. */
#include "core/protocols/http1/head.h"
#include "core/protocols/http1/http.h"

#define SEEK_MAX_TURNS 4

static bool expects_continue(const struct exchange *exchange, struct text head)
{
    return exchange->request.size && !exchange->request.is_http_1_0 &&
           text_is(head_value(head, TEXT("Expect")), TEXT("100-continue"));
}

/* For a request whose head is held until its body has come. */
OUT_OF_LINE static void invite_body(struct exchange *exchange, struct text head)
{
    exchange->expects_continue = expects_continue(exchange, head);
    if (exchange->expects_continue && exchange->go_ahead == GO_AHEAD_NONE)
        exchange->go_ahead = GO_AHEAD_OWED;
}

OUT_OF_LINE static void choose_answer(struct http *http, struct exchange *exchange,
                                      const struct request *request)
{
    struct unit *unit = exchange->draw.unit;
    struct answer answer = answer_choose(unit);
    if (!answer.firing && http->scope->ends.is_stub)
        answer = answer_of_stub(request);
    if (!answer.firing)
        return;
    if (http->lanes[UP].head_passed) {
        firing_skipped(unit, answer.firing, "the start of the request had already been passed on");
        return;
    }
    firing_applied(unit, answer.firing);
    exchange->answer = answer;
    exchange->expects_continue = expects_continue(exchange, request->head);
    struct buffer fields = {.runtime = runtime_of(http)};
    answer_admit_origin(request, &fields);
    exchange->fields = fields.size ? fields.runtime->take(sizeof fields) : NULL;
    if (exchange->fields)
        *exchange->fields = fields;
    else
        buffer_clear(&fields);
}

void request_begin(struct http *http, const struct request *request)
{
    struct lane *lane = &http->lanes[UP];
    struct exchange *exchange = lane->exchange;
    draw_at_request(&exchange->draw, &http->candidates, http->scope, request);
    if (exchange->draw.unit || http->scope->ends.is_stub)
        choose_answer(http, exchange, request);
    if (exchange->answer.firing)
        return;

    struct shipment shipment = {
        .direction = UP,
        .unit = exchange->draw.unit,
        .message = exchange->request,
        .takes_chunks = !exchange->request.is_http_1_0,
        .asks_for_plain = exchange->draw.reads_content,
    };
    lane_begin_message(http, &shipment, request->head);
    if (lane->editor && editor_holds_head(lane->editor))
        invite_body(exchange, request->head);
}

static void count_request(struct http *http, const struct request *request)
{
    struct scope *scope = http->scope;
    if (!http_is_stream(http))
        scope_set_wire(scope, WIRE_HTTP1);
    request_count(request, scope);
}

/* Returns whether the request is now held for a search of its body. */
static bool begin_search(struct http *http, const struct request *request)
{
    struct lane *lane = &http->lanes[UP];
    if (!http->candidates.search || !lane->exchange->request.size ||
        !candidates_lack_text(&http->candidates, http->scope, request, NULL))
        return false;

    const char *obstacle = NULL;
    if (lane->head_passed)
        obstacle = "the start of the request had already been passed on";
    else if (!search_begin(http, request->head))
        obstacle = REASON_NO_MEMORY;
    if (obstacle)
        candidates_lack_text(&http->candidates, http->scope, request, obstacle);
    else
        invite_body(lane->exchange, request->head);
    return !obstacle;
}

static bool take_head(struct http *http, struct piece piece)
{
    struct lane *lane = &http->lanes[UP];
    if (piece.kind == PIECE_HEAD)
        return lane_gather(http, UP, piece.text,
                           http->candidates.touch_requests && !lane->head_passed &&
                               reader_is_confident(&lane->reader));

    struct text head = piece.text;
    size_t gathered = lane->head.size;
    if (gathered && !lane_gather(http, UP, piece.text, true))
        return false;
    lane->exchange = exchange_open(http, &lane->reader.message);
    if (!lane->exchange) {
        lane->head.size = gathered;
        return false;
    }
    if (gathered)
        head = buffer_text(&lane->head);

    struct request request;
    request_parse(&request, head);
    http->seeking = false;
    count_request(http, &request);
    if (!begin_search(http, &request))
        request_begin(http, &request);
    lane_forget_head(http, UP);
    return true;
}

void request_end(struct http *http)
{
    struct lane *lane = &http->lanes[UP];
    if (lane->exchange->answer.firing && http->scope->ends.side == SIDE_SERVER)
        lane->mode = LANE_CLOSED;
    else if (http->giving_up && lane->mode == LANE_READING)
        lane->mode = LANE_PASSING;
    lane_end_message(http, UP);
}

/* In midstream, the bytes may be the rest of a request that began unseen. */
OUT_OF_LINE static bool keep_seeking(struct http *http, struct text input)
{
    http->failed_turns += http->server_spoke_last;
    if (http->failed_turns >= SEEK_MAX_TURNS || (http->server_spoke_last && looks_like_tls(input)))
        return false;
    lane_release_head(http, UP);
    lane_forget_head(http, UP);
    outlet_pass(&http->outlet, UP, NULL, PART_OTHER, input);
    reader_open(&http->lanes[UP].reader, UP);
    return true;
}

OUT_OF_LINE static void stop_reading(struct http *http, const char *reason)
{
    /* A client may begin the next protocol before the server has agreed to it. */
    bool upgrading = http->oldest && http->newest->request.upgrades && !http->lanes[UP].exchange;
    lane_stop(http, UP, reason);
    http_give_up(http, upgrading ? NULL : reason);
    exchanges_settle(http, false);
}

size_t requests_read(struct http *http, struct text input)
{
    struct lane *lane = &http->lanes[UP];
    struct piece piece = reader_next(&lane->reader, input, METHOD_OTHER);
    if (http->search)
        return search_add(http, piece) ? piece.text.size : 0;

    switch (piece.kind) {
    case PIECE_INVALID:
        if (http->seeking && keep_seeking(http, input))
            return input.size;
        stop_reading(http, reader_complaint(&lane->reader,
                                            lane->head.size ? buffer_text(&lane->head) : input));
        return 0;
    case PIECE_BLANK:
        outlet_pass(&http->outlet, UP, NULL, PART_OTHER, piece.text);
        break;
    case PIECE_HEAD:
    case PIECE_HEAD_END:
        if (!take_head(http, piece)) {
            stop_reading(http, REASON_NO_MEMORY);
            return 0;
        }
        break;
    default:
        if (!lane->exchange->answer.firing)
            lane_write(http, UP, piece);
    }

    if (piece.ends_message)
        request_end(http);
    else if (piece.kind == PIECE_HEAD_END)
        exchanges_settle(http, false);
    return piece.text.size;
}
