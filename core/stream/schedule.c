#include "core/stream/schedule.h"

#include "core/effects/bytes/shaper.h"

#define UNLIMITED_BYTES_PER_S 1e15

/* A stream that only a rate holds back gains nothing from a long queue. */
#define RATE_QUEUE_NS (100 * NS_PER_MS)

/* A long pipeline has a unit for each command, and is not walked for each of them. */
#define CROWD_UNITS 64

static const struct shaper *const shapers[EFFECTS] = {HANDLERS(shaper)};

/* A firing, as it bears on the first waiting segment or the FIN. */
struct actor {
    struct unit *unit;
    struct firing *firing;
    const struct step *step;
    struct pace *pace;
    uint64_t effects; /* its byte effects on this stream; none until `after` has passed */
    bool counts;      /* its sizes and rates take these bytes into account */
};

struct cast {
    enum direction direction;
    uint64_t now_ns;
    int count;
    struct actor actors[UNIT_KINDS * STACK_MAX];
};

static uint64_t byte_effects(const struct firing *firing, enum direction direction)
{
    return firing->step->directions & BIT(direction) ? firing->step->effects & BYTE_EFFECTS : 0;
}

bool schedule_heeds(const struct firing *firing, enum direction direction)
{
    return firing->emulates_connect || byte_effects(firing, direction);
}

/* In a unit with a head, sizes count the body, so even 0B lies after the head. */
static bool size_reached(const struct unit *unit, const struct pace *pace, uint64_t size)
{
    return pace->passed_bytes >= size && (pace->head_passed || !unit_has_head(unit));
}

static bool has_begun(const struct actor *actor, uint64_t now_ns)
{
    struct threshold after = actor->step->after;
    if (after.kind == THRESHOLD_BYTES)
        return size_reached(actor->unit, actor->pace, after.value);
    return after.kind == THRESHOLD_NONE || now_ns >= actor->firing->since_ns + after.value;
}

static void gather(struct cast *cast, struct plan *plan, const struct stamp *stamp)
{
    cast->count = 0;
    for (int i = 0; i < UNIT_KINDS; i++) {
        struct unit *unit = i ? stamp->units[i - 1] : plan->unit;
        FOR_LIVE_FIRINGS (firing, unit) {
            if (!schedule_heeds(firing, cast->direction))
                continue;
            struct actor *actor = &cast->actors[cast->count++];
            *actor = (struct actor){unit, firing, firing->step, &firing->pace[cast->direction],
                                    .counts = stamp->part == PART_BODY || !unit_has_head(unit)};
            if (has_begun(actor, cast->now_ns))
                actor->effects = byte_effects(firing, cast->direction);
        }
    }
}

/* Walks those of the effects whose handler has that member. */
#define FOR_SHAPERS(effect, set, member)                                                           \
    FOR_EFFECTS (effect, set)                                                                      \
        if (shapers[effect] && shapers[effect]->member)

/* When what was offered at that time may arrive, by delays alone. NEVER under a hang. */
static uint64_t arrival_ns(struct cast *cast, uint64_t offered_ns)
{
    uint64_t delay_ns = 0;
    for (struct actor *actor = cast->actors; actor < cast->actors + cast->count; actor++) {
        const struct step *step = actor->step;
        struct firing *firing = actor->firing;
        if (actor->pace->hanging || (firing->emulates_connect && step->connect != CONNECT_NORMAL))
            return NEVER;
        bool spared =
            step->after.kind == THRESHOLD_NS && offered_ns < firing->since_ns + step->after.value;
        FOR_SHAPERS (effect, spared ? 0 : actor->effects, delay_ns) {
            firing_applied(actor->unit, firing);
            delay_ns += shapers[effect]->delay_ns(firing, cast->direction, offered_ns);
        }
    }
    for (struct actor *actor = cast->actors; actor < cast->actors + cast->count; actor++)
        if (actor->firing->emulates_connect)
            offered_ns =
                greatest(offered_ns, actor->firing->since_ns + actor->step->connect_delay_ns);
    return offered_ns + delay_ns;
}

static struct schedule_result start_cut(struct unit *unit, struct firing *firing,
                                        enum direction direction)
{
    firing_applied(unit, firing);
    if (firing->emulates_connect && firing->step->connect != CONNECT_NORMAL)
        return (struct schedule_result){NEVER, .cut = CUT_RESET};
    if (firing->step->cut == CUT_BLACKHOLE) {
        firing->pace[DOWN].hanging = firing->pace[UP].hanging = true;
        return (struct schedule_result){NEVER, CUT_BLACKHOLE, unit_hold(unit)};
    }
    if (firing->step->cut != CUT_HANG)
        return (struct schedule_result){NEVER, .cut = firing->step->cut};
    firing->pace[direction].hanging = true;
    return (struct schedule_result){NEVER, .cut = CUT_NONE};
}

static bool cuts_next_byte(const struct actor *actor)
{
    struct threshold cut_after = actor->step->cut_after;
    if (!(actor->effects & BIT(EFFECT_CUT)) || cut_after.kind == THRESHOLD_NS)
        return false;
    return cut_after.kind == THRESHOLD_NONE ||
           size_reached(actor->unit, actor->pace, cut_after.value);
}

/* Narrows `wanted` to what the actor lets go, stopping at the byte where it begins or cuts. */
static struct allowance allow(struct cast *cast, struct actor *actor, struct allowance wanted)
{
    const struct step *step = actor->step;
    uint64_t passed = actor->pace->passed_bytes;
    if (step->after.kind == THRESHOLD_BYTES && passed < step->after.value)
        wanted.size = least(wanted.size, step->after.value - passed);
    if (step->cut_after.kind == THRESHOLD_BYTES && passed < step->cut_after.value)
        wanted.size = least(wanted.size, step->cut_after.value - passed);

    struct allowance allowed = wanted;
    FOR_SHAPERS (effect, actor->effects, allow) {
        struct allowance own =
            shapers[effect]->allow(actor->firing, cast->direction, wanted, cast->now_ns);
        if (own.at_ns > cast->now_ns || !(BIT(effect) & CHANCE_EFFECTS))
            firing_applied(actor->unit, actor->firing);
        allowed =
            (struct allowance){greatest(allowed.at_ns, own.at_ns), least(allowed.size, own.size)};
    }
    return allowed;
}

static void pace_pass(struct pace *pace, uint64_t size)
{
    pace->passed_bytes += size;
    pace->paid_bytes -= least(pace->paid_bytes, size);
    pace->piece_bytes -= least(pace->piece_bytes, size);
}

/* Accounts for the bytes that go. Returns the first actor whose cut follows them, or NULL. */
static struct actor *pass(struct cast *cast, struct segment *segment, uint32_t size)
{
    bool head_ends =
        segment->stamp.part == PART_HEAD_END && segment->released + size == segment->size;
    struct actor *cutter = NULL;
    for (struct actor *actor = cast->actors; actor < cast->actors + cast->count; actor++) {
        actor->pace->head_passed |= head_ends || segment->stamp.part == PART_BODY;
        if (actor->counts) {
            FOR_SHAPERS (effect, actor->effects, change)
                if (shapers[effect]->change(actor->firing, cast->direction,
                                            segment->data + segment->released, size))
                    firing_applied(actor->unit, actor->firing);
            pace_pass(actor->pace, size);
        }
        struct threshold cut_after = actor->step->cut_after;
        if (!cutter && (byte_effects(actor->firing, cast->direction) & BIT(EFFECT_CUT)) &&
            cut_after.kind == THRESHOLD_BYTES && has_begun(actor, cast->now_ns) &&
            size_reached(actor->unit, actor->pace, cut_after.value))
            cutter = actor;
    }
    return cutter;
}

/* Releases the first waiting bytes if they are due, and then `next_ns` is 0. */
static struct schedule_result advance_bytes(struct queue *queue, struct plan *plan,
                                            struct cast *cast)
{
    struct segment *segment = queue->waiting;
    gather(cast, plan, &segment->stamp);
    struct allowance wanted = {arrival_ns(cast, segment->stamp.offered_ns),
                               segment->size - segment->released};
    if (cast->count && wanted.at_ns > cast->now_ns)
        return (struct schedule_result){wanted.at_ns, .cut = CUT_NONE};

    for (struct actor *actor = cast->actors; actor < cast->actors + cast->count; actor++)
        if (cuts_next_byte(actor))
            return start_cut(actor->unit, actor->firing, cast->direction);

    struct allowance allowed = {0, wanted.size};
    for (struct actor *actor = cast->actors; actor < cast->actors + cast->count; actor++)
        if (actor->counts) {
            struct allowance own = allow(cast, actor, wanted);
            allowed.at_ns = greatest(allowed.at_ns, own.at_ns);
            allowed.size = least(allowed.size, own.size);
        }
    if (allowed.at_ns > cast->now_ns)
        return (struct schedule_result){allowed.at_ns, .cut = CUT_NONE};

    struct actor *cutter = pass(cast, segment, (uint32_t)allowed.size);
    struct schedule_result result = {0};
    if (cutter) /* before the release, which may free its unit */
        result = start_cut(cutter->unit, cutter->firing, cast->direction);
    result.next_ns = 0;
    queue_release(queue, (uint32_t)allowed.size);
    return result;
}

static uint64_t advance_end(struct stream *stream, struct plan *plan, struct cast *cast)
{
    gather(cast, plan, &stream->end);
    uint64_t due_ns = arrival_ns(cast, stream->end.offered_ns);
    for (struct actor *actor = cast->actors; due_ns != NEVER && actor < cast->actors + cast->count;
         actor++) {
        if (actor->step->cut == CUT_HANG && actor->unit->kind == UNIT_CONNECTION &&
            cuts_next_byte(actor))
            return start_cut(actor->unit, actor->firing, cast->direction).next_ns;
        FOR_SHAPERS (effect, actor->effects, fin_delay_ns) {
            firing_applied(actor->unit, actor->firing);
            due_ns += shapers[effect]->fin_delay_ns(actor->step);
        }
    }
    if (cast->count && due_ns > cast->now_ns)
        return due_ns;
    stream->state = STREAM_ENDED;
    return NEVER;
}

/* When the firing cuts by the clock, whatever the traffic. NEVER if it does not. */
static uint64_t timed_cut_ns(const struct stream *stream, const struct unit *unit,
                             const struct firing *firing, enum direction direction)
{
    const struct step *step = firing->step;
    const struct pace *pace = &firing->pace[direction];
    if (firing->emulates_connect && step->connect != CONNECT_NORMAL)
        return step->connect == CONNECT_TIMEOUT ? NEVER : firing->since_ns + step->connect_delay_ns;
    /* A link dies whether or not it is in use. */
    bool is_timed = step->cut_after.kind == THRESHOLD_NS ||
                    (step->cut == CUT_BLACKHOLE && unit->kind == UNIT_CONNECTION &&
                     step->cut_after.kind == THRESHOLD_NONE);
    if (!(byte_effects(firing, direction) & BIT(EFFECT_CUT)) || !is_timed || pace->hanging)
        return NEVER;
    if (stream->state == STREAM_ENDED && (step->cut == CUT_HALF_CLOSE || step->cut == CUT_HANG))
        return NEVER;
    if (step->after.kind == THRESHOLD_BYTES && !size_reached(unit, pace, step->after.value))
        return NEVER;
    uint64_t after_ns = step->after.kind == THRESHOLD_NS ? step->after.value : 0;
    return firing->since_ns + greatest(step->cut_after.value, after_ns) + step->delay_ns;
}

struct timed_cut {
    uint64_t due_ns;
    struct unit *unit;
    struct firing *firing;
};

static struct timed_cut first_timed_cut(const struct stream *stream, struct plan *plan,
                                        enum direction direction)
{
    struct timed_cut first = {NEVER, NULL, NULL};
    bool looks_inside = plan->scope.has_timed_cut;
    for (struct unit *unit = looks_inside ? plan->scope.units : plan->unit; unit;
         unit = looks_inside ? unit->next : NULL)
        FOR_LIVE_FIRINGS (firing, unit) {
            uint64_t due_ns = timed_cut_ns(stream, unit, firing, direction);
            if (due_ns < first.due_ns)
                first = (struct timed_cut){due_ns, unit, firing};
        }
    return first;
}

/* A piece is what was there at its time: later bytes wait for the next one. */
static void close_pieces(struct scope *scope, enum direction direction)
{
    for (struct unit *unit = scope->units; unit && scope->has_drip; unit = unit->next)
        FOR_LIVE_FIRINGS (firing, unit)
            firing->pace[direction].piece_bytes = 0;
}

struct schedule_result schedule_advance(struct stream *stream, struct plan *plan,
                                        enum direction direction)
{
    struct scope *scope = &plan->scope;
    struct cast cast;
    cast.direction = direction;
    struct schedule_result result = {0, .cut = CUT_NONE};
    for (;;) {
        /* Nothing may pass that was due only after a cut, which the last bytes may have armed. */
        cast.now_ns = least(scope->now_ns, first_timed_cut(stream, plan, direction).due_ns - 1);
        if (!stream->queue.waiting || result.next_ns)
            break;
        result = advance_bytes(&stream->queue, plan, &cast);
        if (result.cut)
            return result;
    }
    if (!stream->queue.waiting) {
        close_pieces(scope, direction);
        result.next_ns = stream->state == STREAM_ENDING ? advance_end(stream, plan, &cast) : NEVER;
    }

    struct timed_cut timed = first_timed_cut(stream, plan, direction);
    if (timed.firing && timed.due_ns <= scope->now_ns) {
        /* After a hang, a later cut may be due as well. */
        result = start_cut(timed.unit, timed.firing, direction);
        result.next_ns = scope->now_ns;
        return result;
    }
    result.next_ns = least(result.next_ns, timed.due_ns);
    return result;
}

void schedule_pass_elsewhere(struct firing *firing, enum direction direction, uint64_t size,
                             uint64_t now_ns)
{
    struct pace *pace = &firing->pace[direction];
    pace->passed_bytes += size;
    pace->paid_bytes = pace->piece_bytes = 0;
    pace->paid_ns = now_ns;
    pace->next_piece_ns = now_ns + firing->step->drip.time_ns;
}

/* The queue must hold what is in flight under the delays, at the slowest rate. */
struct stream_shape schedule_shape(const struct scope *scope, enum direction direction)
{
    struct demand demand = {.bytes_per_s = UNLIMITED_BYTES_PER_S};
    bool is_shaped = false;
    unsigned count = 0;
    for (struct unit *unit = scope->units; unit; unit = unit->next) {
        if (++count > CROWD_UNITS)
            return (struct stream_shape){true, scope->snapshot->set->queue_limit_bytes, 0};
        FOR_LIVE_FIRINGS (firing, unit) {
            if (!schedule_heeds(firing, direction))
                continue;
            is_shaped = true;
            FOR_SHAPERS (effect, firing->step->effects, demand)
                shapers[effect]->demand(firing->step, &demand);
        }
    }
    if (!is_shaped)
        return (struct stream_shape){0};

    uint64_t limit = scope->snapshot->set->queue_limit_bytes;
    double needed = demand.delay_ns || demand.bytes_per_s < UNLIMITED_BYTES_PER_S
                        ? 2 * demand.bytes_per_s * (double)(demand.delay_ns + RATE_QUEUE_NS) / 1e9
                        : 0;
    if (needed < (double)limit)
        limit = least(limit, greatest((uint64_t)needed, SHORT_QUEUE_BYTES));
    return (struct stream_shape){true, limit, demand.piece_bytes};
}
