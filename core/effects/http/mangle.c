/* `mangle` and `mangle_request`. Finding the middle of a body needs its size, so one with no size
 * given is held. */
#include "core/effects/http/effects.h"

#define MALFORMED_KEPT_BYTES 16

/* Each kind in the list has a stage. They apply in this order, in which none undoes another. */
static enum mangle kind_of(const struct stage *stage)
{
    static const enum mangle order[] = {MANGLE_MALFORMED, MANGLE_HALF, MANGLE_FLIP_BYTE,
                                        MANGLE_INVALID_ENCODING};
    const struct step *step = stage->firing->step;
    uint32_t kinds = stage->kind == &mangle_effect ? step->mangles : step->request_mangles;
    size_t place = 0;
    for (uint32_t passed = 0; place + 1 < sizeof order / sizeof *order; place++)
        if ((kinds & BIT(order[place])) && passed++ == stage->item)
            break;
    return order[place];
}

static uint32_t count_kinds(const struct step *step)
{
    return (uint32_t)__builtin_popcount(step->mangles);
}

static uint32_t count_request_kinds(const struct step *step)
{
    return (uint32_t)__builtin_popcount(step->request_mangles);
}

static struct text prefix_of(enum mangle mangle)
{
    if (mangle == MANGLE_INVALID_ENCODING)
        return TEXT("\xff\xfe");
    return mangle == MANGLE_MALFORMED ? TEXT("\xff\xfe\0") : TEXT("");
}

static uint64_t kept_bytes(const struct stage *stage)
{
    enum mangle mangle = kind_of(stage);
    if (mangle == MANGLE_MALFORMED)
        return least(stage->size, MALFORMED_KEPT_BYTES);
    return mangle == MANGLE_HALF ? stage->size / 2 : stage->size;
}

static bool waits_for_size(const struct stage *stage)
{
    return stage->size == NEVER && !prefix_of(kind_of(stage)).size;
}

static uint64_t predict(struct stage *stage)
{
    if (waits_for_size(stage) && stage->pipeline->endless)
        stage->failure = "the body is a stream of events, which has no middle";
    if (stage->size == NEVER)
        return NEVER;
    return prefix_of(kind_of(stage)).size + kept_bytes(stage);
}

static void flip_middle(struct stage *stage, struct text text)
{
    uint64_t middle = stage->size / 2 - stage->offset;
    if (stage->changed || middle >= text.size) {
        stage_pass(stage, text);
        return;
    }
    char flipped = (char)~text.data[middle];
    stage->changed = true;
    stage_pass(stage, text_first(text, middle));
    stage_pass(stage, (struct text){&flipped, 1});
    stage_pass(stage, text_after(text, middle + 1));
}

static void write_mangled(struct stage *stage, struct text text)
{
    enum mangle mangle = kind_of(stage);
    if (waits_for_size(stage)) {
        stage_hold(stage, text);
    } else if (mangle == MANGLE_FLIP_BYTE) {
        flip_middle(stage, text);
    } else {
        if (!stage->changed)
            stage_pass(stage, prefix_of(mangle));
        stage->changed = mangle != MANGLE_HALF || stage->size;
        uint64_t room = kept_bytes(stage) - stage->offset;
        stage_pass(stage, text_first(text, room));
        if (text.size >= room && kept_bytes(stage) < stage->size)
            stage_finish(stage);
    }
}

static void finish(struct stage *stage)
{
    struct text body = buffer_text(&stage->held);
    if (waits_for_size(stage)) {
        stage->size = body.size;
        stage->offset = 0;
    }
    stage->held.size = 0;
    write_mangled(stage, body);
}

const struct body_editor mangle_effect = {count_kinds, predict, write_mangled, finish};
const struct body_editor mangle_request_effect = {count_request_kinds, predict, write_mangled,
                                                  finish};
