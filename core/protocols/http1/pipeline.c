#include "core/protocols/http1/pipeline.h"

#include "core/effects/http/effects.h"
#include "core/protocols/http1/draw.h"

/* Stages call one another, on the host's stack. */
#define STAGES_MAX 64

static const struct runtime *runtime_of(const struct pipeline *pipeline)
{
    return pipeline->unit->scope->snapshot->runtime;
}

static const char *add_stage(struct pipeline *pipeline, struct stage stage, bool reads_content)
{
    bool is_as_sent = stage.firing->step->is_encoded;
    if (pipeline->encoded && reads_content && !is_as_sent)
        return "the body is compressed or otherwise encoded; with encoded=yes, its bytes are "
               "edited";
    int count = 0;
    struct stage **end = &pipeline->first;
    for (; *end; end = &(*end)->next)
        count++;
    if (count == STAGES_MAX)
        return "more than 64 edits act on one body";

    uint64_t size = stage.kind->predict(&stage);
    if (stage.failure)
        return stage.failure;
    *end = runtime_of(pipeline)->take(sizeof stage);
    if (!*end)
        return REASON_NO_MEMORY;
    **end = stage;
    pipeline->size = size;
    pipeline->encoded &= reads_content || is_as_sent;
    pipeline->endless &= reads_content;
    return NULL;
}

static void add_stages(struct pipeline *pipeline, struct firing *firing, enum effect effect)
{
    static const struct body_editor *const editors[EFFECTS] = {HANDLERS(body_editor)};
    const struct body_editor *kind = editors[effect];
    uint32_t count = !kind ? 0 : kind->count ? kind->count(firing->step) : 1;
    for (uint32_t item = 0; item < count; item++) {
        struct stage stage = {.pipeline = pipeline,
                              .kind = kind,
                              .firing = firing,
                              .item = item,
                              .size = pipeline->size,
                              .held.runtime = runtime_of(pipeline)};
        const char *failure = add_stage(pipeline, stage, BIT(effect) & CONTENT_EFFECTS);
        if (failure)
            firing_skipped(pipeline->unit, firing, failure);
    }
}

void pipeline_build(struct pipeline *pipeline, enum direction direction)
{
    FOR_LIVE_FIRINGS (firing, pipeline->unit)
        FOR_EFFECTS (effect, effects_on(firing, direction))
            add_stages(pipeline, firing, effect);
}

void pipeline_clear(struct pipeline *pipeline)
{
    while (pipeline->first) {
        struct stage *stage = pipeline->first;
        pipeline->first = stage->next;
        buffer_clear(&stage->held);
        runtime_of(pipeline)->give(stage, sizeof *stage);
    }
}

static void write_from(struct pipeline *pipeline, struct stage *stage, struct text text)
{
    while (stage && stage->state == STAGE_BYPASSED)
        stage = stage->next;
    if (!stage) {
        pipeline->deliver(pipeline->context, text);
    } else if (stage->state == STAGE_EDITING) {
        stage->kind->write(stage, text);
        stage->offset += text.size;
    }
}

void stage_pass(struct stage *stage, struct text text)
{
    if (text.size)
        write_from(stage->pipeline, stage->next, text);
}

static void pass_held(struct stage *stage)
{
    stage_pass(stage, buffer_text(&stage->held));
    buffer_clear(&stage->held);
}

static void finish_from(struct pipeline *pipeline, struct stage *stage)
{
    for (; stage; stage = stage->next) {
        if (stage->state == STAGE_EDITING && stage->kind->finish)
            stage->kind->finish(stage);
        pass_held(stage);
        stage->state = STAGE_FINISHED;
    }
    pipeline->finished = true;
}

void stage_finish(struct stage *stage)
{
    stage->state = STAGE_FINISHED;
    finish_from(stage->pipeline, stage->next);
}

void stage_fail(struct stage *stage, const char *reason)
{
    stage->failure = reason;
    stage->state = STAGE_BYPASSED;
    pass_held(stage);
}

bool stage_hold(struct stage *stage, struct text text)
{
    bool too_long = stage->held.size + text.size > BODY_MAX_BYTES;
    if (!too_long && buffer_add(&stage->held, text))
        return true;
    stage_fail(stage, too_long ? REASON_LONG_BODY : REASON_NO_MEMORY);
    stage_pass(stage, text);
    return false;
}

void pipeline_write(struct pipeline *pipeline, struct text text)
{
    if (text.size) {
        write_from(pipeline, pipeline->first, text);
        return;
    }
    for (struct stage *stage = pipeline->first; stage; stage = stage->next)
        if (stage->state == STAGE_EDITING)
            stage->kind->write(stage, text);
}

void pipeline_finish(struct pipeline *pipeline)
{
    finish_from(pipeline, pipeline->first);
}

void pipeline_let_go(struct pipeline *pipeline, const char *reason)
{
    for (struct stage *stage = pipeline->first; stage; stage = stage->next)
        if (stage->state == STAGE_EDITING && (reason || stage->firing->ended))
            stage_fail(stage, stage->firing->ended ? NULL : reason);
}

void pipeline_report(struct pipeline *pipeline)
{
    for (struct stage *stage = pipeline->first; stage; stage = stage->next) {
        if (stage->changed)
            firing_applied(pipeline->unit, stage->firing);
        if (stage->failure)
            firing_skipped(pipeline->unit, stage->firing, stage->failure);
    }
}
