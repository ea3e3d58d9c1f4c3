/* Commands and turns as a protocol: chooses a dialect, and labels the bytes as that says. */
#include "core/protocols/commands/talk.h"

/* In midstream, a client's turn may be the rest of a command that began unseen. */
#define SEEK_TURNS 4

#define UNSETTLED_MAX_BYTES (64 << 10)
#define UNREAD_BYTES (1ULL << 30) /* that may pass before the layer is asked again */

#define REASON_UNKNOWN                                                                             \
    "the connection carries neither Redis nor PostgreSQL; match by port, or use contains or "      \
    "per=message"
#define REASON_GARBLED "the connection's bytes could not be framed as commands, and pass unchanged"

static struct layer *talk_open(struct scope *scope, const struct sink *sink, void *context,
                               bool midstream)
{
    const struct runtime *runtime = scope->snapshot->runtime;
    struct talk *talk = runtime->take(sizeof *talk);
    if (!talk)
        return NULL;
    *talk = (struct talk){
        .scope = scope,
        .outlet = {.sink = sink, .context = context},
        .tracks = {{.unsettled.runtime = runtime}, {.unsettled.runtime = runtime}},
        .text.runtime = runtime,
        .turns_left = midstream ? SEEK_TURNS : 1,
        .midstream = midstream,
    };
    command_survey(talk);
    return &talk->layer;
}

static void drop_dialect(struct talk *talk, const char *reason)
{
    debts_forget(talk, reason);
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        talk_label(talk, direction, NULL);
        talk->tracks[direction].stretch = (struct stretch){0};
    }
    if (talk->dialect && talk->dialect->clear)
        talk->dialect->clear(talk);
    if (talk->dialect)
        talk_runtime(talk)->give(talk->state, talk->dialect->state_bytes);
    buffer_clear(&talk->text);
    talk->dialect = NULL;
    talk->is_proven = talk->has_failed = talk->text.failed = false;
}

static void talk_close(struct layer *layer)
{
    struct talk *talk = (struct talk *)layer;
    drop_dialect(talk, NULL);
    buffer_clear(&talk->tracks[DOWN].unsettled);
    buffer_clear(&talk->tracks[UP].unsettled);
    unit_release(talk->lingering);
    unit_release(layer->standing);
    talk_runtime(talk)->give(talk, sizeof *talk);
}

static void release(struct talk *talk, enum direction direction)
{
    struct track *track = &talk->tracks[direction];
    if (!track->unsettled.size)
        return;
    outlet_emit(&talk->outlet, direction, track->unit, PART_BODY, buffer_text(&track->unsettled));
    buffer_clear(&track->unsettled);
}

static void let_leak(struct talk *talk, enum direction direction)
{
    talk->has_leaked |= direction == UP && talk->tracks[UP].unsettled.size;
    release(talk, direction);
}

static bool may_hold(struct talk *talk, enum direction direction)
{
    if (direction == UP)
        return talk->may_hold_up && !talk->has_leaked;
    return talk->oldest && talk->oldest->unit && firing_live(talk->oldest->unit->firings);
}

static void pass(struct talk *talk, enum direction direction, struct text bytes)
{
    struct track *track = &talk->tracks[direction];
    bool is_unsettled = track->stretch.kind == STRETCH_UNSETTLED;
    track->stretch.size -= bytes.size;
    if (is_unsettled && may_hold(talk, direction) &&
        track->unsettled.size + bytes.size <= UNSETTLED_MAX_BYTES &&
        buffer_add(&track->unsettled, bytes))
        return;
    talk->has_leaked |= direction == UP && is_unsettled;
    release(talk, direction);
    if (bytes.size)
        outlet_pass(&talk->outlet, direction, track->unit, PART_BODY, bytes);
    if (!track->stretch.size && track->stretch.kind == STRETCH_LAST)
        talk_label(talk, direction, NULL);
}

static bool is_closed_to_rules(const struct endpoints *ends)
{
    return ends->wire == WIRE_HTTP2 || (ends->wire == WIRE_TLS && !ends->is_decrypted);
}

/* No dialect fits this turn. */
static void miss(struct talk *talk)
{
    talk->midstream = true;
    if (talk->turns_left && !--talk->turns_left && !talk->is_foreign)
        command_report_blind(talk, 0, REASON_UNKNOWN);
}

/* What is held stays so, for the caller to release. */
static void lose_track(struct talk *talk)
{
    bool was_proven = talk->is_proven;
    if (was_proven)
        command_report_blind(talk, 0, REASON_GARBLED);
    drop_dialect(talk, REASON_GARBLED);
    talk->turns_left = was_proven ? SEEK_TURNS + 1 : talk->turns_left;
    miss(talk);
}

static bool is_web_request(struct text start)
{
    struct text line = text_first(start, text_find(start, '\n'));
    size_t verb_size = 0;
    while (verb_size < line.size && line.data[verb_size] >= 'A' && line.data[verb_size] <= 'Z')
        verb_size++;
    return verb_size && (text_begins(text_after(line, verb_size), TEXT(" /")) ||
                         text_mentions(line, TEXT(" HTTP/")));
}

static void choose_dialect(struct talk *talk, struct text start)
{
    static const struct dialect *const dialects[] = {&redis_dialect, &postgres_dialect, NULL};
    talk->is_foreign = is_closed_to_rules(&talk->scope->ends) || is_web_request(start);
    const struct dialect *const *dialect = dialects;
    while (*dialect && (talk->is_foreign || !(*dialect)->suits(start, talk->midstream)))
        dialect++;
    talk->state = *dialect ? talk_runtime(talk)->take((*dialect)->state_bytes) : NULL;
    if (talk->state) {
        memset(talk->state, 0, (*dialect)->state_bytes);
        talk->dialect = *dialect;
        command_begin(talk);
    } else {
        talk->turns_left = talk->is_foreign ? 1 : talk->turns_left;
        miss(talk);
    }
}

/* Returns what is left of the input when the dialect has gone. */
static struct text frame(struct talk *talk, enum direction direction, struct text input)
{
    struct stretch *stretch = &talk->tracks[direction].stretch;
    while (input.size && talk->dialect) {
        if (!stretch->size)
            *stretch = talk->dialect->read[direction](talk, input);
        if (stretch->kind == STRETCH_INVALID || talk->has_failed || talk->text.failed) {
            lose_track(talk);
        } else if (stretch->kind == STRETCH_SECRET) {
            drop_dialect(talk, NULL);
            talk->turns_left = 1;
            talk->midstream = true;
        } else {
            struct text bytes = text_first(input, stretch->size);
            pass(talk, direction, bytes);
            input = text_after(input, bytes.size);
        }
    }
    return input;
}

OUT_OF_LINE static void talk_feed(struct layer *layer, enum direction direction, const void *data,
                                  size_t size)
{
    struct talk *talk = (struct talk *)layer;
    struct text input = {data, size};
    bool begins = direction == UP && !talk->client_spoke_last;
    talk->client_spoke_last = direction == UP;
    if (begins) {
        unit_release(layer->standing);
        layer->standing = NULL;
    }
    if (begins && !talk->dialect && talk->turns_left)
        choose_dialect(talk, input);
    else if (direction == DOWN && !talk->dialect && !talk->midstream)
        miss(talk);
    else if (direction == DOWN && talk->dialect && !talk->is_proven)
        lose_track(talk);

    bool was_proven = talk->is_proven;
    begins = talk->dialect ? direction == UP && !was_proven : begins;
    input = frame(talk, direction, input);
    if (input.size) {
        if (begins)
            command_take_turn(talk);
        release(talk, UP);
        release(talk, DOWN);
        outlet_pass(&talk->outlet, direction, NULL, PART_OTHER, input);
    }
    outlet_flush(&talk->outlet);
}

static void talk_finish(struct layer *layer, enum direction direction)
{
    struct talk *talk = (struct talk *)layer;
    struct debt *debt = direction == DOWN ? debts_oldest(talk) : NULL;
    let_leak(talk, direction);
    outlet_end(&talk->outlet, direction,
               talk->tracks[direction].unit
                   ?: debt ? debt->unit
                           : talk->lingering);
}

/* The last byte of a stretch is always seen, since its unit ends there. */
OUT_OF_LINE static uint64_t talk_opaque(const struct layer *layer, enum direction direction)
{
    const struct talk *talk = (const struct talk *)layer;
    const struct track *track = &talk->tracks[direction];
    if (talk->dialect)
        return track->stretch.size && !track->unit && track->stretch.kind != STRETCH_UNSETTLED
                   ? track->stretch.size - 1
                   : 0;
    if (direction == DOWN)
        return talk->midstream && !layer->standing ? UNREAD_BYTES : 0;
    bool traces = talk->scope->snapshot->set->trace && !talk->is_foreign;
    return talk->turns_left || talk->takes_turns || traces ? 0 : UNREAD_BYTES;
}

OUT_OF_LINE static void talk_skip(struct layer *layer, enum direction direction, uint64_t size)
{
    struct talk *talk = (struct talk *)layer;
    struct stretch *stretch = &talk->tracks[direction].stretch;
    talk->client_spoke_last = direction == UP;
    if (!talk->dialect)
        return;
    if (size < stretch->size) {
        stretch->size -= size;
        return;
    }
    lose_track(talk); /* the dialect is newer than the move */
    release(talk, UP);
    release(talk, DOWN);
}

static void talk_holds(const struct layer *layer, enum direction direction, struct held *held)
{
    const struct talk *talk = (const struct talk *)layer;
    if (!talk->tracks[direction].unsettled.size)
        return;
    held->as_sent = buffer_text(&talk->tracks[direction].unsettled);
    held->is_unsure |= !talk->is_proven;
}

static void talk_flush(struct layer *layer)
{
    let_leak((struct talk *)layer, UP);
    let_leak((struct talk *)layer, DOWN);
}

static void talk_rules_changed(struct layer *layer)
{
    struct talk *talk = (struct talk *)layer;
    command_survey(talk);
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++)
        if (!may_hold(talk, direction))
            let_leak(talk, direction);
    if (!talk->dialect && !talk->turns_left && !talk->is_foreign &&
        !is_closed_to_rules(&talk->scope->ends))
        command_report_blind(talk, talk->told_instance, REASON_UNKNOWN);
}

static bool talk_removable(const struct layer *layer)
{
    const struct talk *talk = (const struct talk *)layer;
    return !talk->tracks[DOWN].unsettled.size && !talk->tracks[UP].unsettled.size;
}

const struct protocol commands_protocol = {
    .frames = true,
    .open = talk_open,
    .close = talk_close,
    .feed = talk_feed,
    .finish = talk_finish,
    .opaque = talk_opaque,
    .skip = talk_skip,
    .holds = talk_holds,
    .flush = talk_flush,
    .rules_changed = talk_rules_changed,
    .is_removable = talk_removable,
};
