#include "control/relay/http2/strand.h"

#include "control/relay/tie.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "core/stream/closing.h"

#include <stdlib.h>

/* How long `contains` waits for more of a gRPC request, which may go on only once it is answered.
 */
#define GRPC_PAUSE_NS (50 * NS_PER_MS)

static void on_alarm(struct alarm *alarm)
{
    struct strand *strand = CONTAINER_OF(alarm, struct strand, alarm);
    strand_stir(strand);
    strand->gateway->wake->ring(strand->gateway->wake);
}

struct strand *strand_open(struct gateway *gateway)
{
    struct strand *strand = allocate(1, sizeof *strand);
    const struct plan *whole = gateway->plan;
    strand->gateway = gateway;
    strand->alarm.ring = on_alarm;
    strand->heard_ns = whole->scope.now_ns;
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        reader_open(&strand->legs[direction].reader, direction);
        strand->legs[direction].reader.is_alone = true;
        strand->legs[direction].text = HEAP_BUFFER;
    }
    strand->plan = (struct plan){
        .scope = {whole->scope.identity, .now_ns = whole->scope.now_ns, .id = whole->scope.id,
                  .ends = whole->scope.ends, .server_name = whole->scope.server_name},
        .obstacle = whole->obstacle,
        .is_past_hello = true,
        .hidden = BIT(UNIT_CONNECTION),
    };
    plan_update(&strand->plan, whole->scope.snapshot, PLAN_OPEN);
    /* The layers wait for the request's head. */
    uint8_t reads = strand->plan.reads;
    strand->plan.reads = 0;
    flow_open(&strand->flow, &strand->plan, false);
    strand->plan.reads = reads;
    LIST_INSERT_HEAD(&gateway->strands, strand, all);
    return strand;
}

void strand_free(struct strand *strand)
{
    struct gateway *gateway = strand->gateway;
    LIST_REMOVE(strand, all);
    gateway->dead_strands -= strand->is_dead;
    if (strand->is_stirred)
        TAILQ_REMOVE(&gateway->stirred, strand, stirred);
    loop_set(&strand->alarm, NEVER);
    gateway->plan->scope.unit_changes += strand->plan.scope.unit_changes != 0;
    for (struct leg *leg = strand->legs; leg < strand->legs + DIRECTIONS; leg++) {
        field_list_clear(&leg->head);
        field_list_clear(&leg->trailers);
        buffer_clear(&leg->text);
    }
    flow_close(&strand->flow);
    strand->plan.scope.server_name = NULL; /* it is the connection's */
    plan_clear(&strand->plan);
    free(strand);
}

void strand_stir(struct strand *strand)
{
    strand->plan.scope.now_ns = strand->gateway->plan->scope.now_ns;
    if (!strand->is_stirred)
        TAILQ_INSERT_TAIL(&strand->gateway->stirred, strand, stirred);
    strand->is_stirred = true;
}

static void follow_rules(struct strand *strand)
{
    const struct plan *whole = strand->gateway->plan;
    struct plan *plan = &strand->plan;
    plan->scope.now_ns = whole->scope.now_ns;
    plan->scope.id = whole->scope.id;
    if (whole->obstacle && !plan->obstacle) {
        plan_obstruct(plan, whole->obstacle);
        flow_let_go(&strand->flow, whole->obstacle);
    } else if (plan->scope.snapshot != whole->scope.snapshot ||
               plan->scope.now_ns >= plan->next_edge_ns) {
        plan_update(plan, whole->scope.snapshot, PLAN_OPEN);
    } else {
        return;
    }
    flow_follow_plan(&strand->flow);
}

/* A request with no length may be a conversation, so it is not held for ever. Returns when to look
 * again. */
static uint64_t bound_holding(struct strand *strand)
{
    const struct leg *up = &strand->legs[UP];
    if (up->has_ended || up->progress || !flow_held(&strand->flow, UP).is_at_work ||
        field_list_value(&up->head, TEXT("content-length")).data)
        return NEVER;
    uint64_t due_ns = strand->heard_ns + (strand->is_grpc ? GRPC_PAUSE_NS : UNSURE_NS);
    if (strand->plan.scope.now_ns < due_ns)
        return due_ns;
    flow_flush(&strand->flow);
    return NEVER;
}

static void open_window(struct strand *strand, enum direction direction)
{
    struct leg *leg = &strand->legs[direction];
    struct flow *flow = &strand->flow;
    if (!leg->unconsumed_bytes || !strand->ids[direction] ||
        (flow_stream(flow, direction)->queue.bytes &&
         (!flow_is_roomy(flow, direction) ||
          tie.bytes_in_use > strand->plan.scope.snapshot->set->queue_total_bytes)))
        return;
    nghttp2_session_consume_stream(strand->gateway->sessions[direction], strand->ids[direction],
                                   leg->unconsumed_bytes);
    leg->unconsumed_bytes = 0;
}

/* `side` is the direction that the session receives. */
static void reset(struct strand *strand, enum direction side, uint32_t code)
{
    if (strand->ids[side] && !strand->is_reset[side])
        nghttp2_submit_rst_stream(strand->gateway->sessions[side], NGHTTP2_FLAG_NONE,
                                  strand->ids[side], code);
    strand->is_reset[side] = true;
}

/* A reset drops what the session has yet to send. */
static bool is_drained(const struct strand *strand, enum direction direction)
{
    const struct stream *stream = flow_stream(&strand->flow, direction);
    return stream->state == STREAM_ENDED && !stream->queue.bytes &&
           strand->legs[direction].progress != LEG_SUBMITTED;
}

static bool is_only_strand(const struct strand *strand)
{
    const struct strand *other;
    LIST_FOREACH(other, &strand->gateway->strands, all)
    if (other != strand && other->ids[UP])
        return false;
    return true;
}

/* The other streams may finish. This one is refused if the server never had it, so that the client
 * may try again; or else it ends with the connection, or is reset if that has to stay. */
static void go_away(struct strand *strand)
{
    struct gateway *gateway = strand->gateway;
    nghttp2_session *session = gateway->sessions[UP];
    if (!gateway->is_leaving)
        nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE,
                              nghttp2_session_get_last_proc_stream_id(session), NGHTTP2_NO_ERROR,
                              NULL, 0);
    gateway->is_leaving = true;
    if (!strand->legs[UP].progress) {
        reset(strand, UP, NGHTTP2_REFUSED_STREAM);
    } else if (!is_only_strand(strand)) {
        reset(strand, UP, NGHTTP2_INTERNAL_ERROR);
    } else {
        nghttp2_session_set_stream_user_data(session, strand->ids[UP], NULL);
        arrival_of_close(strand, UP, NGHTTP2_CANCEL);
    }
}

/* Returns when to look again. */
static uint64_t carry_out_cut(struct strand *strand, enum cut cut)
{
    uint64_t due_ns = strand->moved_ns + RESET_GAP_NS;
    if (is_drained(strand, UP))
        reset(strand, DOWN, NGHTTP2_CANCEL);
    if (!is_drained(strand, DOWN) || !strand->ids[UP] || strand->is_reset[UP])
        return NEVER;
    if (strand->plan.scope.now_ns < due_ns)
        return due_ns;
    if (cut == CUT_GOAWAY)
        go_away(strand);
    else
        reset(strand, UP, cut == CUT_RESET ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);
    return NEVER;
}

/* Passes on what has closed one side to the other. */
static void pass_closes(struct strand *strand)
{
    const struct leg *up = &strand->legs[UP];
    const struct leg *down = &strand->legs[DOWN];
    bool is_cut_off = flow_is_cut_off(&strand->flow, DOWN);
    bool is_sent = down->progress == LEG_SENT;
    if (strand->has_closed[UP] && !(is_sent && up->has_ended))
        reset(strand, DOWN, is_sent && !down->has_ended ? NGHTTP2_CANCEL : strand->close_codes[UP]);
    else if (strand->has_closed[UP] && !down->has_ended)
        reset(strand, DOWN, NGHTTP2_CANCEL);

    if (strand->is_garbled)
        reset(strand, UP, NGHTTP2_PROTOCOL_ERROR);
    else if (is_sent ? !strand->ids[DOWN]
                     : strand->has_closed[DOWN] && !down->has_ended && !is_cut_off &&
                           is_drained(strand, DOWN))
        reset(strand, UP, strand->close_codes[DOWN]);
    else if (is_cut_off && !down->progress && is_drained(strand, DOWN))
        reset(strand, UP, NGHTTP2_CANCEL); /* `cut=half_close`, before the head */
}

void strand_advance(struct strand *strand)
{
    follow_rules(strand);
    uint64_t next_ns = bound_holding(strand);
    next_ns = least(next_ns, flow_advance(&strand->flow));
    for (int direction = UP; direction >= DOWN; direction--) {
        departure_advance(strand, direction);
        open_window(strand, direction);
    }
    strand->gateway->dead_strands += flow_is_dead(&strand->flow) - strand->is_dead;
    strand->is_dead = flow_is_dead(&strand->flow);
    enum cut cut = flow_whole_cut(&strand->flow);
    if (cut && !strand->has_closed[UP] && !strand->is_garbled)
        next_ns = carry_out_cut(strand, cut);
    else
        pass_closes(strand);

    strand->gateway->plan->scope.unit_changes +=
        strand->shown_changes != strand->plan.scope.unit_changes;
    strand->shown_changes = strand->plan.scope.unit_changes;
    if (!strand->ids[UP] && !strand->ids[DOWN])
        strand_free(strand);
    else
        loop_set(&strand->alarm, least(next_ns, strand->plan.next_edge_ns));
}

bool strand_is_waiting(const struct strand *strand, enum direction direction)
{
    const struct stream *stream = flow_stream(&strand->flow, direction);
    if (strand->has_closed[!direction] || strand->is_reset[!direction])
        return false;
    /* A client that has gone would never cancel a request that hangs. */
    if (direction == UP && flow_is_hung(&strand->flow, UP))
        return false;
    return stream->queue.bytes || stream->state == STREAM_ENDING || strand->is_stirred ||
           (direction == DOWN && flow_whole_cut(&strand->flow));
}
