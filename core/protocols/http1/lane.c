#include "core/protocols/http1/http.h"

void lane_release_head(struct http *http, enum direction direction)
{
    struct lane *lane = &http->lanes[direction];
    outlet_emit(&http->outlet, direction, NULL, PART_OTHER,
                text_after(buffer_text(&lane->head), lane->head_passed));
    lane->head_passed = lane->head.size;
}

void lane_forget_head(struct http *http, enum direction direction)
{
    struct lane *lane = &http->lanes[direction];
    if (lane->head.data)
        outlet_flush(&http->outlet);
    buffer_clear(&lane->head);
    lane->head_passed = 0;
}

OUT_OF_LINE bool lane_gather(struct http *http, enum direction direction, struct text text,
                             bool hold)
{
    struct lane *lane = &http->lanes[direction];
    if (!buffer_add(&lane->head, text))
        return false;
    if (!hold)
        lane_release_head(http, direction);
    return true;
}

void lane_begin_message(struct http *http, struct shipment *shipment, struct text head)
{
    enum direction direction = shipment->direction;
    struct lane *lane = &http->lanes[direction];
    if (!shipment->unit && !shipment->asks_for_plain) {
        outlet_pass(&http->outlet, direction, NULL, PART_OTHER,
                    text_after(head, lane->head_passed));
        return;
    }
    shipment->runtime = runtime_of(http);
    shipment->outlet = &http->outlet;
    if (lane->head_passed) {
        unit_skipped(shipment->unit, direction, EDIT_EFFECTS,
                     "the start of the head had already been passed on");
        outlet_emit(&http->outlet, direction, shipment->unit, PART_HEAD_END,
                    text_after(head, lane->head_passed));
    } else {
        lane->editor = editor_begin(shipment, head);
    }
}

void lane_write(struct http *http, enum direction direction, struct piece piece)
{
    struct lane *lane = &http->lanes[direction];
    if (lane->editor)
        editor_write(lane->editor, piece);
    else
        outlet_pass(&http->outlet, direction, lane->exchange->draw.unit, part_of(piece.kind),
                    piece.text);
}

static void leave_exchange(struct http *http, enum direction direction)
{
    struct lane *lane = &http->lanes[direction];
    struct exchange *exchange = lane->exchange;
    lane->editor = NULL;
    lane->exchange = NULL;
    if (exchange)
        exchange_finish(http, exchange, direction);
}

void lane_end_message(struct http *http, enum direction direction)
{
    if (http->lanes[direction].editor)
        editor_end(http->lanes[direction].editor);
    leave_exchange(http, direction);
    exchanges_settle(http, false);
}

OUT_OF_LINE void lane_stop(struct http *http, enum direction direction, const char *reason)
{
    struct lane *lane = &http->lanes[direction];
    if (direction == UP && http->search)
        search_end(http, reason);
    lane_release_head(http, direction);
    lane_forget_head(http, direction);
    if (lane->editor)
        editor_abort(lane->editor, reason);

    /* The rest of an answered request must not reach the server without its head. */
    bool swallows = direction == UP && lane->exchange && lane->exchange->answer.firing;
    if (lane->mode == LANE_READING)
        lane->mode = swallows ? LANE_CLOSED : LANE_PASSING;
    leave_exchange(http, direction);
}

OUT_OF_LINE void http_give_up(struct http *http, const char *reason)
{
    /* HTTP rules were not meant for a connection that has never carried HTTP. */
    bool is_foreign =
        reason && strcmp(reason, REASON_NOT_HTTP) == 0 && http->scope->ends.wire != WIRE_HTTP1;
    if (!http->giving_up && reason && !is_foreign)
        candidates_skipped(&http->candidates, http->scope, reason);
    else if (!http->giving_up && reason && http->candidates.end)
        scope_report(http->scope, EVENT_NOTICE, NULL, REASON_NOT_HTTP ", so HTTP rules spare it");
    http->giving_up = true;
    http->seeking = false;

    struct lane *up = &http->lanes[UP];
    if (up->mode == LANE_READING && !up->exchange)
        lane_stop(http, UP, reason);
}
