/* `body` without `status`: the new body goes out at once, and the real one is dropped. */
#include "core/effects/http/effects.h"

static uint64_t predict(struct stage *stage)
{
    return stage->firing->step->body.count;
}

static void send_body(struct stage *stage)
{
    stage->changed = true;
    stage_pass(stage, text_of(stage->firing->snapshot->set, stage->firing->step->body));
    stage_finish(stage);
}

static void write_body(struct stage *stage, struct text text)
{
    (void)text;
    send_body(stage);
}

const struct body_editor body_effect = {
    .predict = predict, .write = write_body, .finish = send_body};
