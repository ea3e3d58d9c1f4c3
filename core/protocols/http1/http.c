/* HTTP/1.x as a protocol. After an answer on the server side, both of its streams end. */
#include "core/protocols/http1/http.h"

/* While seeking, any number of the server's bytes may pass, but not for ever. */
#define SEEKING_OPAQUE_BYTES (1ULL << 30)

static struct layer *http_open(struct scope *scope, const struct sink *sink, void *context,
                               bool midstream)
{
    struct http *http = scope->snapshot->runtime->take(sizeof *http);
    if (!http)
        return NULL;
    *http = (struct http){
        .scope = scope,
        .outlet = {.sink = sink, .context = context},
        .candidates = candidates_survey(scope),
        .seeking = midstream,
        .server_spoke_last = midstream,
    };
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        reader_open(&http->lanes[direction].reader, direction);
        http->lanes[direction].head.runtime = runtime_of(http);
    }
    http->lanes[UP].reader.is_alone = http_is_stream(http);
    return &http->layer;
}

static void http_close(struct layer *layer)
{
    struct http *http = (struct http *)layer;
    search_clear(http);
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        if (http->lanes[direction].editor)
            editor_free(http->lanes[direction].editor);
        buffer_clear(&http->lanes[direction].head);
    }
    exchanges_clear(http);
    unit_release(http->lingering);
    runtime_of(http)->give(http, sizeof *http);
}

/* The server answers a request that began unseen, so what looked like a new one is its body. */
OUT_OF_LINE static void seek_again(struct http *http)
{
    struct lane *up = &http->lanes[UP];
    if (up->reader.state != READER_START_LINE)
        return;
    lane_release_head(http, UP);
    lane_forget_head(http, UP);
    reader_open(&up->reader, UP);
}

static struct unit *tunnel_unit(const struct http *http)
{
    if (http->tunnel)
        return http->lingering;
    return http->oldest && http->newest->request.upgrades ? http->newest->draw.unit : NULL;
}

OUT_OF_LINE HOT_PATH static void http_feed(struct layer *layer, enum direction direction,
                                           const void *data, size_t size)
{
    struct http *http = (struct http *)layer;
    struct lane *lane = &http->lanes[direction];
    struct text input = {data, size};
    if (direction == DOWN && http->seeking)
        seek_again(http);
    else
        while (input.size && lane->mode == LANE_READING)
            input = text_after(input, direction == UP ? requests_read(http, input)
                                                      : responses_read(http, input));

    if (input.size && lane->mode != LANE_CLOSED)
        outlet_pass(&http->outlet, direction, tunnel_unit(http), PART_BODY, input);
    outlet_flush(&http->outlet);
    http->server_spoke_last = direction == DOWN;
}

static struct unit *last_unit(const struct http *http, enum direction direction)
{
    const struct exchange *exchange = http->lanes[direction].exchange;
    if (!exchange && http->oldest)
        exchange = direction == UP ? http->newest : http->oldest;
    return exchange ? exchange->draw.unit : http->lingering;
}

static void http_finish(struct layer *layer, enum direction direction)
{
    struct http *http = (struct http *)layer;
    struct lane *lane = &http->lanes[direction];
    if (direction == DOWN)
        exchanges_settle(http, true);
    /* A search may yet create the unit that the end belongs to. */
    else if (http->search)
        search_end(http,
                   lane->reader.message.framing == FRAMING_CLOSE ? NULL : "the request broke off");

    struct unit *unit = unit_hold(last_unit(http, direction));
    bool completes = lane->exchange && lane->reader.message.framing == FRAMING_CLOSE;
    if (completes && lane->editor) {
        editor_end(lane->editor);
        lane->editor = NULL;
    }
    lane_stop(http, direction, "the message broke off");
    if (direction == UP)
        exchanges_settle(http, true);
    outlet_end(&http->outlet, direction, unit);
    unit_release(unit);
}

HOT_PATH static uint64_t http_opaque(const struct layer *layer, enum direction direction)
{
    const struct http *http = (const struct http *)layer;
    const struct lane *lane = &http->lanes[direction];
    if (lane->mode == LANE_CLOSED || http->outlet.ended[direction])
        return 0;
    if (lane->mode == LANE_PASSING)
        return unit_effects_on(tunnel_unit(http), direction) & BYTE_EFFECTS ? 0 : NEVER;
    if (http->seeking)
        return direction == DOWN && !http->lanes[UP].head.size ? SEEKING_OPAQUE_BYTES : 0;

    const struct exchange *exchange = lane->exchange;
    if (!exchange || (lane->editor && !editor_is_idle(lane->editor)) ||
        (direction == UP && (http->search || exchange->answer.firing)) ||
        (unit_effects_on(exchange->draw.unit, direction) & BYTE_EFFECTS))
        return 0;
    return reader_body_ahead(&lane->reader);
}

OUT_OF_LINE HOT_PATH static void http_skip(struct layer *layer, enum direction direction,
                                           uint64_t size)
{
    struct http *http = (struct http *)layer;
    struct lane *lane = &http->lanes[direction];
    http->server_spoke_last = direction == DOWN;
    size = least(size, reader_body_ahead(&lane->reader)); /* the layer may be newer than the move */
    if (!size || lane->mode != LANE_READING || http->seeking || !reader_skip(&lane->reader, size))
        return;
    if (direction == UP)
        request_end(http);
    else
        lane_end_message(http, DOWN);
}

static void http_holds(const struct layer *layer, enum direction direction, struct held *held)
{
    const struct http *http = (const struct http *)layer;
    const struct lane *lane = &http->lanes[direction];
    if (lane->head.size > lane->head_passed) {
        held->as_sent = text_after(buffer_text(&lane->head), lane->head_passed);
        held->is_unsure |= direction == UP && lane->reader.state == READER_START_LINE;
    }
    if (lane->editor) {
        held->edited_bytes += editor_held_bytes(lane->editor);
        held->is_at_work |= !editor_is_idle(lane->editor);
    }
    held->is_at_work |= direction == UP && http->search;
}

static void let_go(struct http *http, const char *reason)
{
    if (http->search && (reason || !http->candidates.search))
        search_end(http, reason);
    if (reason || !http->candidates.touch_requests)
        lane_release_head(http, UP);
    if (reason || !http->oldest || !response_is_awaited(http->oldest))
        lane_release_head(http, DOWN);
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++)
        if (http->lanes[direction].editor)
            editor_let_go(http->lanes[direction].editor, reason);
    exchanges_settle(http, false);
}

static void http_flush(struct layer *layer)
{
    struct http *http = (struct http *)layer;
    let_go(http, REASON_FLUSHED);
}

static void http_rules_changed(struct layer *layer)
{
    struct http *http = (struct http *)layer;
    http->candidates = candidates_survey(http->scope);
    let_go(http, NULL);
}

static bool is_live(const struct unit *unit)
{
    return unit && firing_live(unit->firings);
}

static bool exchange_is_plain(const struct exchange *exchange)
{
    return !exchange->answer.firing && exchange->go_ahead != GO_AHEAD_OWED &&
           !is_live(exchange->draw.unit);
}

static bool http_removable(const struct layer *layer)
{
    const struct http *http = (const struct http *)layer;
    if (http->search || is_live(http->lingering))
        return false;
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        const struct lane *lane = &http->lanes[direction];
        if (lane->mode == LANE_CLOSED || lane->head.size > lane->head_passed ||
            (lane->editor && !editor_is_idle(lane->editor)) ||
            (lane->exchange && !exchange_is_plain(lane->exchange)))
            return false;
    }
    for (const struct exchange *exchange = http->oldest; exchange; exchange = exchange->next)
        if (!exchange_is_plain(exchange))
            return false;
    return true;
}

static bool http_abandoned(const struct layer *layer)
{
    const struct http *http = (const struct http *)layer;
    return http->giving_up;
}

const struct protocol http1_protocol = {
    .frames = true,
    .has_heads = true,
    .open = http_open,
    .close = http_close,
    .feed = http_feed,
    .finish = http_finish,
    .opaque = http_opaque,
    .skip = http_skip,
    .holds = http_holds,
    .flush = http_flush,
    .rules_changed = http_rules_changed,
    .is_removable = http_removable,
    .has_given_up = http_abandoned,
};
