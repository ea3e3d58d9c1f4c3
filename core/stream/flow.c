#include "core/stream/flow.h"

#include "core/stream/closing.h"

static const struct runtime *runtime_of(const struct flow *flow)
{
    return flow->plan->scope.snapshot->runtime;
}

/* Bytes in the owner's memory, on their way through the layers. */
struct inspection {
    enum direction direction;
    const struct iovec *parts;
    size_t passed_bytes;
    const char *next; /* the byte that must come out next for them to stay in place */
};

OUT_OF_LINE static void append(struct flow *flow, enum direction direction,
                               const struct stamp *stamp, const void *data, size_t size)
{
    struct stream *stream = &flow->streams[direction];
    if (stream->state == STREAM_OPEN && !flow->out_of_memory)
        flow->out_of_memory = !queue_append(&stream->queue, runtime_of(flow), *stamp, data, size);
}

OUT_OF_LINE void flow_keep(struct flow *flow, enum direction direction, const struct iovec *parts,
                           size_t offset, size_t size)
{
    struct stamp stamp = {.offered_ns = flow->plan->scope.now_ns};
    for (size_t start = 0; start < size; start += parts++->iov_len) {
        size_t from = greatest(start, offset);
        size_t end = least(start + parts->iov_len, size);
        if (from < end)
            append(flow, direction, &stamp, (char *)parts->iov_base + (from - start), end - from);
    }
}

/* A rule has touched the stream, so what had passed in place must be queued first. */
static void end_inspection(struct flow *flow, enum direction direction)
{
    const struct inspection *inspection = flow->inspection;
    if (!inspection || inspection->direction != direction)
        return;
    flow->inspection = NULL;
    flow_keep(flow, direction, inspection->parts, 0, inspection->passed_bytes);
}

static void enqueue(void *context, enum direction direction, const struct stamp *stamp,
                    const void *data, size_t size)
{
    struct flow *flow = context;
    struct inspection *inspection = flow->inspection;
    if (inspection && inspection->direction == direction && inspection->next == data &&
        !flow_is_shaped(flow, direction)) {
        inspection->next += size;
        inspection->passed_bytes += size;
        return;
    }
    end_inspection(flow, direction);
    append(flow, direction, stamp, data, size);
}

static void enqueue_end(void *context, enum direction direction, const struct stamp *stamp)
{
    struct flow *flow = context;
    struct stream *stream = &flow->streams[direction];
    end_inspection(flow, direction);
    if (stream->state != STREAM_OPEN)
        return;
    if (flow->senders[direction] == SENDER_OPEN) {
        flow->senders[direction] = SENDER_IGNORED;
        flow->is_cut_off[direction] = true;
    }
    stream->state = STREAM_ENDING;
    stream->end = *stamp;
    stamp_hold(stamp);
}

/* What no layer has answered has nobody to go to. */
static void enqueue_for_stub(void *context, enum direction direction, const struct stamp *stamp,
                             const void *data, size_t size)
{
    struct flow *flow = context;
    if (direction == DOWN) {
        enqueue(flow, direction, stamp, data, size);
    } else if (flow->streams[UP].state == STREAM_OPEN) {
        scope_report(&flow->plan->scope, EVENT_NOTICE, NULL, NOTICE_STUB_CLOSED);
        enqueue_end(flow, DOWN, stamp);
        enqueue_end(flow, UP, stamp);
    }
}

void flow_follow_plan(struct flow *flow)
{
    static const struct stack_outlet outlet = {enqueue, enqueue_end};
    static const struct stack_outlet stub_outlet = {enqueue_for_stub, enqueue_end};
    bool is_stub = flow->plan->scope.ends.is_stub && flow->plan->hidden != UNITS_INSIDE;
    flow->stack.outlet = is_stub ? &stub_outlet : &outlet;
    flow->seen_unit_changes = flow->plan->scope.unit_changes - 1;
    stack_follow_plan(&flow->stack, flow->midstream, !flow->cut);
}

void flow_open(struct flow *flow, struct plan *plan, bool midstream)
{
    *flow = (struct flow){.plan = plan, .stack = {plan, .context = flow}, .midstream = midstream};
    greeting_open(&flow->greeting, plan);
    flow_follow_plan(flow);
}

void flow_close(struct flow *flow)
{
    greeting_close(&flow->greeting);
    stack_close(&flow->stack, false);
    unit_release(flow->killer);
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        flow_discard(flow, direction);
        stamp_release(&flow->streams[direction].end);
    }
}

OUT_OF_LINE HOT_PATH void flow_size_up(struct flow *flow)
{
    flow->seen_unit_changes = flow->plan->scope.unit_changes;
    flow->shapes[DOWN] = schedule_shape(&flow->plan->scope, DOWN);
    flow->shapes[UP] = schedule_shape(&flow->plan->scope, UP);
    for (int direction = DOWN; flow_is_dead(flow) && direction < DIRECTIONS; direction++)
        if (!flow->shapes[direction].is_shaped)
            flow->shapes[direction] = (struct stream_shape){true, SHORT_QUEUE_BYTES, 0};
}

uint64_t flow_room(struct flow *flow, enum direction direction)
{
    const struct queue *queue = &flow->streams[direction].queue;
    if (!flow_is_shaped(flow, direction))
        return queue->bytes ? 0 : SHORT_QUEUE_BYTES;
    uint64_t limit = greatest(flow->shapes[direction].limit_bytes, 1);
    return limit - least(limit, queue_weight(queue));
}

bool flow_is_roomy(struct flow *flow, enum direction direction)
{
    uint64_t room = flow_room(flow, direction);
    return room &&
           (!flow->shapes[direction].is_shaped || room >= flow->shapes[direction].limit_bytes / 4);
}

uint64_t flow_opaque(struct flow *flow, enum direction direction)
{
    if (flow->plan->awaits_hello && direction == UP)
        return 0;
    return flow_is_clear(flow, direction) ? stack_opaque(&flow->stack, direction) : 0;
}

static void note_bytes(struct flow *flow, enum direction direction)
{
    flow->messages += direction == UP && !flow->client_spoke_last;
    flow->client_spoke_last = direction == UP;
    flow->midstream = true;
}

void flow_skip(struct flow *flow, enum direction direction, uint64_t size)
{
    if (!size)
        return;
    note_bytes(flow, direction);
    stack_skip(&flow->stack, direction, size);
}

OUT_OF_LINE static void feed_early_bytes(struct flow *flow, enum direction direction,
                                         struct text bytes)
{
    struct plan *plan = flow->plan;
    bool had_unit = plan->unit;
    struct greeting_news news = greeting_watch(&flow->greeting, plan, direction, bytes);
    if (news.is_news)
        flow_follow_plan(flow);
    if (news.early_bytes && !had_unit)
        flow_pass_elsewhere(flow, UP, news.early_bytes);
    if (flow->greeting.records.size && !(plan->veiled & BIT(UNIT_EXCHANGE)))
        stack_close(&flow->stack, true); /* the reason is given once the name is known */
    stack_feed(&flow->stack, direction, bytes.data, bytes.size);
    if (news.is_news) {
        plan_veil(plan, UNITS_INSIDE, NULL);
        flow_follow_plan(flow);
    }
}

void flow_offer(struct flow *flow, enum direction direction, const void *data, size_t size)
{
    if (!size || flow->senders[direction] != SENDER_OPEN)
        return;
    note_bytes(flow, direction);
    flow->last_offer_ns = flow->plan->scope.now_ns;
    if (flow->greeting.turns_left)
        feed_early_bytes(flow, direction, (struct text){data, size});
    else
        stack_feed(&flow->stack, direction, data, size);
}

bool flow_inspect(struct flow *flow, enum direction direction, const struct iovec *parts,
                  size_t size)
{
    struct inspection inspection = {direction, parts, 0, NULL};
    flow->inspection = flow_is_clear(flow, direction) ? &inspection : NULL;
    for (size_t offered = 0; offered < size; parts++) {
        size_t piece = least(parts->iov_len, size - offered);
        inspection.next = parts->iov_base;
        flow_offer(flow, direction, parts->iov_base, piece);
        offered += piece;
        if (inspection.passed_bytes != offered)
            end_inspection(flow, direction);
    }
    bool has_passed = flow->inspection;
    flow->inspection = NULL;
    return has_passed;
}

void flow_offer_end(struct flow *flow, enum direction direction)
{
    bool open = flow->senders[direction] == SENDER_OPEN;
    flow->senders[direction] = SENDER_DONE;
    if (open) {
        stack_finish(&flow->stack, direction);
    } else {
        struct stamp stamp = stack_stamp(&flow->stack);
        enqueue_end(flow, direction, &stamp);
    }
}

void flow_consume(struct flow *flow, enum direction direction, uint64_t size)
{
    queue_release_up_to(&flow->streams[direction].queue, size);
    queue_consume(&flow->streams[direction].queue, runtime_of(flow), size);
}

void flow_discard(struct flow *flow, enum direction direction)
{
    queue_truncate(&flow->streams[direction].queue, runtime_of(flow), 0);
}

uint64_t flow_held_bytes(const struct flow *flow, enum direction direction)
{
    struct held held = flow_held(flow, direction);
    return flow->streams[direction].queue.bytes + held.as_sent.size + held.edited_bytes;
}

bool flow_is_dead(const struct flow *flow)
{
    FOR_LIVE_FIRINGS (firing, flow->killer)
        if (firing->step->cut == CUT_BLACKHOLE && firing->pace[UP].hanging)
            return !flow->cut;
    return false;
}

bool flow_is_hung(const struct flow *flow, enum direction direction)
{
    if (flow_is_dead(flow))
        return true;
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
        schedule_pass_elsewhere(firing, direction, size, flow->plan->scope.now_ns);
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
            if (unit->kind != UNIT_CONNECTION && protocols[unit->kind - 1]->frames) {
                firing_skipped(unit, firing, reason);
                firing->ended = true;
                scope->unit_changes++;
            }
    if (flushes) {
        stack_rules_changed(&flow->stack);
        stack_flush(&flow->stack);
    }
    stack_close(&flow->stack, true);
    flow->midstream = true;
    flow_follow_plan(flow);
}

void flow_take_back(struct flow *flow, enum direction direction, uint64_t size)
{
    struct stream *stream = &flow->streams[direction];
    queue_truncate(&stream->queue, runtime_of(flow), size);
    if (flow->senders[direction] == SENDER_DONE && !flow->is_cut_off[direction]) {
        stamp_release(&stream->end);
        stream->state = STREAM_OPEN;
        flow->senders[direction] = SENDER_OPEN;
    }
}

OUT_OF_LINE void flow_hurry(struct flow *flow, enum direction direction, const char *reason)
{
    struct stream *stream = &flow->streams[direction];
    if (reason && stream->queue.waiting)
        skip_byte_effects(flow, direction, reason);
    queue_release_up_to(&stream->queue, stream->queue.bytes);
    if (stream->state == STREAM_ENDING) {
        stamp_release(&stream->end);
        stream->state = STREAM_ENDED;
    }
}

static void cut_stream(struct flow *flow, enum direction direction)
{
    struct stream *stream = &flow->streams[direction];
    queue_truncate(&stream->queue, runtime_of(flow), stream->queue.ready_bytes);
    stamp_release(&stream->end);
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
    stack_close(&flow->stack, true);
    flow->cut = cut;
}

/* Takes over the reference. */
static void kill_link(struct flow *flow, struct unit *killer)
{
    unit_release(flow->killer);
    flow->killer = killer;
    flow->plan->scope.unit_changes++;
}

static uint64_t advance_shaped(struct flow *flow, enum direction direction)
{
    struct stream *stream = &flow->streams[direction];
    if (flow_is_dead(flow))
        return NEVER;
    if (flow->killer)
        kill_link(flow, NULL);
    struct schedule_result result = schedule_advance(stream, flow->plan, direction);
    if (result.cut == CUT_BLACKHOLE)
        kill_link(flow, result.unit);
    else if (result.cut)
        flow_cut(flow, result.cut, direction);
    else if (stream->state == STREAM_ENDED)
        stamp_release(&stream->end);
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
    if (flow_held(flow, UP).is_unsure) {
        if (scope->now_ns >= flow->last_offer_ns + UNSURE_NS)
            stack_flush(&flow->stack);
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
    stack_prune(&flow->stack);
    return flow->cut ? NEVER : next_ns;
}

void flow_let_go(struct flow *flow, const char *reason)
{
    scope_abandon_firings(&flow->plan->scope, reason);
    stack_rules_changed(&flow->stack);
    stack_flush(&flow->stack);
}

bool flow_is_spent(struct flow *flow)
{
    if (!stack_is_empty(&flow->stack) || flow->cut || flow->greeting.records.size ||
        plan_is_busy(flow->plan))
        return false;
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++)
        if (flow->streams[direction].queue.bytes ||
            flow->streams[direction].state == STREAM_ENDING ||
            flow->senders[direction] == SENDER_IGNORED)
            return false;
    return true;
}

static bool is_still(struct flow *flow, enum direction direction)
{
    const struct stream *stream = &flow->streams[direction];
    return !stream->queue.bytes && stream->state != STREAM_ENDING && !flow->is_cut_off[direction] &&
           !flow_is_shaped(flow, direction);
}

bool flow_is_at_rest(struct flow *flow)
{
    return is_still(flow, DOWN) && is_still(flow, UP) && !flow->out_of_memory &&
           (flow->plan->reads || flow->plan->awaits_hello) && stack_is_at_rest(&flow->stack);
}
