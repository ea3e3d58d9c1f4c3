#include "core/stream/flow.h"

#include "core/stream/pace.h"

/* A stream that only a rate holds back gains nothing from a long queue. */
#define SHORT_QUEUE_BYTES (64ULL << 10)
#define RATE_QUEUE_NS (100 * NS_PER_MS)

static const struct runtime *runtime_of(const struct flow *flow)
{
    return flow->plan->scope.snapshot->runtime;
}

static struct stamp stamp_now(const struct flow *flow, struct unit *exchange, enum part part)
{
    return (struct stamp){flow->plan->scope.now_ns, exchange, flow->finder.message, part};
}

static void enqueue(void *context, enum direction direction, struct unit *exchange, enum part part,
                    const void *data, size_t size)
{
    struct flow *flow = context;
    struct stream *stream = &flow->streams[direction];
    if (stream->state == STREAM_OPEN && !flow->out_of_memory)
        flow->out_of_memory = !queue_append(&stream->queue, runtime_of(flow),
                                            stamp_now(flow, exchange, part), data, size);
}

static void enqueue_end(void *context, enum direction direction, struct unit *exchange)
{
    struct flow *flow = context;
    struct stream *stream = &flow->streams[direction];
    if (stream->state != STREAM_OPEN)
        return;
    if (flow->senders[direction] == SENDER_OPEN) {
        flow->senders[direction] = SENDER_IGNORED;
        flow->is_cut_off[direction] = true;
    }
    stream->state = STREAM_ENDING;
    stream->end = stamp_now(flow, unit_hold(exchange), PART_OTHER);
    unit_hold(stream->end.message);
}

static void forget_end(struct stream *stream)
{
    unit_release(stream->end.exchange);
    unit_release(stream->end.message);
    stream->end = (struct stamp){0};
}

static void close_http(struct flow *flow)
{
    if (flow->http)
        http_close(flow->http);
    flow->http = NULL;
}

static void close_http_if_done(struct flow *flow)
{
    if (!flow->http)
        return;
    flow->not_http = http_abandoned(flow->http);
    if ((flow->not_http || !flow->plan->reads_http) && http_removable(flow->http))
        close_http(flow);
}

void flow_follow_plan(struct flow *flow)
{
    static const struct http_sink sink = {enqueue, enqueue_end};
    struct plan *plan = flow->plan;
    flow->seen_unit_changes = plan->scope.unit_changes - 1;
    if (!flow->http && plan->reads_http && !flow->not_http && !flow->cut) {
        flow->http = http_open(&plan->scope, &sink, flow, flow->midstream);
        flow->http_opened++;
        if (!flow->http)
            plan_obstruct(plan, "out of memory");
    } else if (flow->http) {
        http_rules_changed(flow->http);
        if (plan->obstacle)
            http_flush(flow->http);
    }
    if (!plan->reads_messages)
        finder_clear(&flow->finder, runtime_of(flow));
}

void flow_open(struct flow *flow, struct plan *plan, bool midstream)
{
    *flow = (struct flow){.plan = plan, .midstream = midstream};
    flow_follow_plan(flow);
}

void flow_close(struct flow *flow)
{
    close_http(flow);
    finder_clear(&flow->finder, runtime_of(flow));
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        queue_truncate(&flow->streams[direction].queue, runtime_of(flow), 0);
        forget_end(&flow->streams[direction]);
    }
}

/* The queue must hold what is in flight under the delays, at the slowest rate. */
static void size_up(struct flow *flow, enum direction direction)
{
    struct scope *scope = &flow->plan->scope;
    uint64_t delay_ns = 0;
    double bytes_per_s = 1e15;
    bool paced = false;
    flow->shaped[direction] = false;
    flow->piece_bytes[direction] = 0;
    for (struct unit *unit = scope->units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit) {
            const struct step *step = firing->step;
            if (!schedule_heeds(firing, direction))
                continue;
            flow->shaped[direction] = true;
            flow->piece_bytes[direction] = greatest(flow->piece_bytes[direction], step->drip_bytes);
            delay_ns += step->delay_ns + step->jitter_ns;
            double rate = step->effects & BIT(EFFECT_BANDWIDTH) ? step->bytes_per_s : 1e15;
            if ((step->effects & BIT(EFFECT_DRIP)) && step->drip_interval_ns) {
                double drip = (double)step->drip_bytes * 1e9 / (double)step->drip_interval_ns;
                rate = drip < rate ? drip : rate;
            }
            paced |= rate < bytes_per_s;
            bytes_per_s = rate < bytes_per_s ? rate : bytes_per_s;
        }

    uint64_t limit = scope->snapshot->set->queue_limit_bytes;
    double needed =
        delay_ns || paced ? 2 * bytes_per_s * (double)(delay_ns + RATE_QUEUE_NS) / 1e9 : 0;
    if (needed < (double)limit)
        limit = least(limit, greatest((uint64_t)needed, SHORT_QUEUE_BYTES));
    flow->limit_bytes[direction] = limit;
}

void flow_size_up(struct flow *flow)
{
    flow->seen_unit_changes = flow->plan->scope.unit_changes;
    size_up(flow, DOWN);
    size_up(flow, UP);
}

uint64_t flow_room(struct flow *flow, enum direction direction)
{
    const struct queue *queue = &flow->streams[direction].queue;
    if (!flow_is_shaped(flow, direction))
        return queue->bytes ? 0 : SHORT_QUEUE_BYTES;
    uint64_t limit = greatest(flow->limit_bytes[direction], 1);
    return limit - least(limit, queue_weight(queue));
}

bool flow_is_roomy(struct flow *flow, enum direction direction)
{
    uint64_t room = flow_room(flow, direction);
    return room && (!flow->shaped[direction] || room >= flow->limit_bytes[direction] / 4);
}

uint64_t flow_opaque(struct flow *flow, enum direction direction)
{
    const struct stream *stream = &flow->streams[direction];
    if (stream->queue.bytes || stream->state != STREAM_OPEN || flow_is_shaped(flow, direction) ||
        (direction == UP && flow->plan->reads_messages))
        return 0;
    return flow->http ? http_opaque(flow->http, direction) : NEVER;
}

static void note_bytes(struct flow *flow, enum direction direction)
{
    if (direction == UP && !flow->client_spoke_last) {
        flow->messages++;
        finder_begin_message(&flow->finder);
    }
    flow->client_spoke_last = direction == UP;
    flow->midstream = true;
}

void flow_skip(struct flow *flow, enum direction direction, uint64_t size)
{
    if (!size)
        return;
    note_bytes(flow, direction);
    if (flow->http)
        http_skip(flow->http, direction, size);
}

void flow_offer(struct flow *flow, enum direction direction, const void *data, size_t size)
{
    if (!size || flow->senders[direction] != SENDER_OPEN)
        return;
    note_bytes(flow, direction);
    flow->last_offer_ns = flow->plan->scope.now_ns;
    if (direction == UP && flow->plan->reads_messages)
        finder_search(&flow->finder, &flow->plan->scope, data, size);
    if (flow->http)
        http_feed(flow->http, direction, data, size);
    else
        enqueue(flow, direction, NULL, PART_OTHER, data, size);
}

void flow_offer_end(struct flow *flow, enum direction direction)
{
    bool open = flow->senders[direction] == SENDER_OPEN;
    flow->senders[direction] = SENDER_DONE;
    if (open && flow->http)
        http_finish(flow->http, direction);
    else
        enqueue_end(flow, direction, NULL);
}

bool flow_is_hung(const struct flow *flow, enum direction direction)
{
    for (struct unit *unit = flow->plan->scope.units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            if (firing->pace[direction].hanging ||
                (firing->emulates_connect && firing->step->connect == CONNECT_TIMEOUT))
                return true;
    return false;
}

void flow_pass_elsewhere(struct flow *flow, enum direction direction, uint64_t size)
{
    flow->midstream = true;
    FOR_LIVE_FIRINGS (firing, flow->plan->unit)
        pace_pass_elsewhere(firing, direction, size, flow->plan->scope.now_ns);
}

static void skip_byte_effects(struct flow *flow, enum direction direction, const char *reason)
{
    for (struct unit *unit = flow->plan->scope.units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            if (schedule_heeds(firing, direction))
                firing_skipped(unit, firing, reason);
}

void flow_pass_unfaulted(struct flow *flow, enum direction direction, uint64_t size,
                         const char *reason)
{
    skip_byte_effects(flow, direction, reason);
    flow_pass_elsewhere(flow, direction, size);
    flow_lose_track(flow, true, reason);
}

void flow_lose_track(struct flow *flow, bool flushes, const char *reason)
{
    struct scope *scope = &flow->plan->scope;
    for (struct unit *unit = scope->units; unit; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            if (unit->kind == UNIT_EXCHANGE) {
                firing_skipped(unit, firing, reason);
                firing->ended = true;
                scope->unit_changes++;
            }
    if (flow->http && flushes) {
        http_rules_changed(flow->http);
        http_flush(flow->http);
    }
    close_http(flow);
    flow->midstream = true;
    flow_follow_plan(flow);
}

void flow_take_back(struct flow *flow, enum direction direction, uint64_t size)
{
    struct stream *stream = &flow->streams[direction];
    queue_truncate(&stream->queue, runtime_of(flow), size);
    if (flow->senders[direction] == SENDER_DONE && !flow->is_cut_off[direction]) {
        forget_end(stream);
        stream->state = STREAM_OPEN;
        flow->senders[direction] = SENDER_OPEN;
    }
}

void flow_hurry(struct flow *flow, enum direction direction, const char *reason)
{
    struct stream *stream = &flow->streams[direction];
    if (reason && stream->queue.waiting)
        skip_byte_effects(flow, direction, reason);
    queue_release_up_to(&stream->queue, stream->queue.bytes);
    if (stream->state == STREAM_ENDING) {
        forget_end(stream);
        stream->state = STREAM_ENDED;
    }
}

static void cut_stream(struct flow *flow, enum direction direction)
{
    struct stream *stream = &flow->streams[direction];
    queue_truncate(&stream->queue, runtime_of(flow), stream->queue.ready_bytes);
    forget_end(stream);
    stream->state = STREAM_ENDED;
    flow->is_cut_off[direction] = true;
    if (flow->senders[direction] == SENDER_OPEN)
        flow->senders[direction] = SENDER_IGNORED;
}

void flow_cut(struct flow *flow, enum cut cut, enum direction direction)
{
    cut_stream(flow, direction);
    if (cut == CUT_HALF_CLOSE)
        return;
    cut_stream(flow, direction == UP ? DOWN : UP);
    close_http(flow);
    flow->cut = cut;
}

static uint64_t advance_shaped(struct flow *flow, enum direction direction)
{
    struct stream *stream = &flow->streams[direction];
    struct schedule_result result = schedule_advance(stream, flow->plan, direction);
    if (result.cut)
        flow_cut(flow, result.cut, direction);
    else if (stream->state == STREAM_ENDED)
        forget_end(stream);
    return result.cut ? flow->plan->scope.now_ns : result.next_ns;
}

static inline uint64_t advance_stream(struct flow *flow, enum direction direction)
{
    struct stream *stream = &flow->streams[direction];
    struct queue *queue = &stream->queue;
    if (flow->cut || flow->paused[direction])
        return NEVER;
    if (flow_is_shaped(flow, direction) || stream->state == STREAM_ENDING)
        return advance_shaped(flow, direction);
    queue_release_up_to(queue, queue->bytes);
    return NEVER;
}

uint64_t flow_advance(struct flow *flow)
{
    struct scope *scope = &flow->plan->scope;
    uint64_t next_ns = NEVER;
    if (flow->http && http_unsure(flow->http)) {
        if (scope->now_ns >= flow->last_offer_ns + UNSURE_NS)
            http_flush(flow->http);
        else
            next_ns = flow->last_offer_ns + UNSURE_NS;
    }

    /* Up first: a cut of the response must not keep the request from its handler. */
    next_ns = least(next_ns, advance_stream(flow, UP));
    next_ns = least(next_ns, advance_stream(flow, DOWN));

    if (flow->out_of_memory && !flow->cut) {
        /* Going on without the lost bytes would corrupt the stream. */
        scope_report(scope, EVENT_NOTICE, NULL,
                     "out of memory for held bytes: the connection was reset");
        flow_cut(flow, CUT_RESET, DOWN);
    }
    close_http_if_done(flow);
    return flow->cut ? NEVER : next_ns;
}

void flow_let_go(struct flow *flow, const char *reason)
{
    scope_abandon_firings(&flow->plan->scope, reason);
    if (flow->http) {
        http_rules_changed(flow->http);
        http_flush(flow->http);
    }
}

bool flow_is_spent(struct flow *flow)
{
    if (flow->http || flow->cut || plan_is_busy(flow->plan))
        return false;
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++)
        if (flow->streams[direction].queue.bytes ||
            flow->streams[direction].state == STREAM_ENDING ||
            flow->senders[direction] == SENDER_IGNORED)
            return false;
    return true;
}
