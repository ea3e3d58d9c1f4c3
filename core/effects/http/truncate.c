/* `truncate`: the message ends as soon as it has its bytes, even if the real one never does. */
#include "core/effects/http/effects.h"

static uint64_t predict(struct stage *stage)
{
    return stage->size == NEVER ? NEVER : least(stage->size, stage->firing->step->truncate_bytes);
}

static void write_start(struct stage *stage, struct text text)
{
    uint64_t limit = stage->firing->step->truncate_bytes;
    uint64_t room = limit - stage->offset;
    stage_pass(stage, text_first(text, room));
    /* With no size given, only one more byte shows that there is something to cut off. */
    if (text.size > room || (text.size == room && stage->size != NEVER && stage->size > limit)) {
        stage->changed = true;
        stage_finish(stage);
    }
}

const struct body_editor truncate_effect = {.predict = predict, .write = write_start};
