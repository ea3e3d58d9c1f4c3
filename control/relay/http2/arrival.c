#include "control/relay/http2/strand.h"

#include "control/util/file.h"
#include "core/protocols/http1/draw.h"

#define REASON_UNFIT                                                                               \
    "the HTTP/2 stream is a tunnel, or has a head that HTTP/1.1 could not carry, so it passes "    \
    "unchanged"

/* Gives the strand the layers that it needs, and returns whether it has any. */
static bool meet_rules(struct strand *strand, const struct field_list *fields, bool ends,
                       struct buffer *head)
{
    struct plan *plan = &strand->plan;
    struct scope *scope = &plan->scope;
    bool fits = plan->reads && field_list_write(fields, UP, ends, head);
    bool matches = false;
    if (plan_reads(plan, UNIT_EXCHANGE)) {
        struct request request;
        struct candidates candidates = candidates_survey(scope);
        request_parse(&request, buffer_text(head));
        matches = (candidates_match(&candidates, scope, &request, fits ? NULL : REASON_UNFIT) ||
                   scope->ends.is_stub) &&
                  fits;
        if (!matches)
            request_count(&request, scope);
    }
    /* As in HTTP/1, a rule that comes later leaves this exchange alone. */
    if (!matches) {
        plan->hidden |= BIT(UNIT_EXCHANGE);
        plan->reads &= ~BIT(UNIT_EXCHANGE);
    }
    flow_follow_plan(&strand->flow);
    return fits && plan->reads;
}

static void take_head(struct strand *strand, enum direction direction,
                      const struct field_list *fields, bool ends)
{
    struct leg *leg = &strand->legs[direction];
    struct buffer head = HEAP_BUFFER;
    if (direction == UP) {
        strand->is_grpc =
            text_begins(field_list_value(fields, TEXT("content-type")), GRPC_CONTENT_TYPE);
        leg->is_text = strand->legs[DOWN].is_text = meet_rules(strand, fields, ends, &head);
    } else if (leg->is_text && !field_list_write(fields, DOWN, ends, &head)) {
        flow_let_go(&strand->flow, REASON_UNFIT);
        flow_discard(&strand->flow, DOWN);
        leg->is_text = false;
    }
    if (leg->is_text)
        flow_offer(&strand->flow, direction, head.data, head.size);
    else
        departure_submit(strand, direction, fields, ends);
    buffer_clear(&head);
}

void arrival_of_fields(struct strand *strand, enum direction direction, struct field_list *fields,
                       bool ends)
{
    struct leg *leg = &strand->legs[direction];
    bool is_interim = !leg->has_head && !ends && fields_are_interim(fields);
    struct field_list *place = leg->has_head ? &leg->trailers : &leg->head;
    strand_stir(strand);
    if (!leg->has_head)
        take_head(strand, direction, fields, ends);
    if (is_interim) {
        field_list_clear(fields);
        return;
    }
    leg->has_head = true;
    field_list_clear(place);
    *place = *fields;
    *fields = (struct field_list){0};
}

void arrival_of_data(struct strand *strand, enum direction direction, struct text data)
{
    strand_stir(strand);
    strand->legs[direction].unconsumed_bytes += data.size;
    if (direction == UP)
        strand->heard_ns = strand->plan.scope.now_ns;
    flow_offer(&strand->flow, direction, data.data, data.size);
}

void arrival_of_end(struct strand *strand, enum direction direction)
{
    strand_stir(strand);
    strand->legs[direction].has_ended = true;
    flow_offer_end(&strand->flow, direction);
}

/* A reset from the server takes the place of the end, and is timed like that. */
void arrival_of_close(struct strand *strand, enum direction direction, uint32_t code)
{
    strand_stir(strand);
    strand->ids[direction] = 0;
    strand->has_closed[direction] = true;
    strand->close_codes[direction] = code;
    if (direction == DOWN && !strand->legs[DOWN].has_ended)
        flow_offer_end(&strand->flow, DOWN);
}
