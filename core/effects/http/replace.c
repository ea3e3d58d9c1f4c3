/* `replace`: one stage for each pair. It holds back only bytes that may begin the old text. */
#include "core/effects/http/effects.h"

#include <string.h>

static uint32_t count_pairs(const struct step *step)
{
    return step->replacements.count;
}

static const struct pair *pair_of(const struct stage *stage)
{
    const struct firing *firing = stage->firing;
    const struct pair *pairs = ruleset_at(firing->snapshot->set, firing->step->replacements);
    return &pairs[stage->item];
}

static uint64_t predict(struct stage *stage)
{
    if (pair_of(stage)->first.count == pair_of(stage)->second.count)
        return stage->size;
    if (stage->size != NEVER && stage->size > BODY_MAX_BYTES && !stage->pipeline->can_stream)
        stage->failure = REASON_LONG_BODY;
    return NEVER;
}

/* The longest end of `text` that is a start of `old`. */
static struct text open_match(struct text text, struct text old)
{
    text = text_after(text, text.size - least(text.size, old.size - 1));
    while (!text_equals(text, text_first(old, text.size)))
        text = text_after(text, 1 + text_find(text_after(text, 1), old.data[0]));
    return text;
}

/* Passes on what is settled, and returns the rest. */
static struct text replace_all(struct stage *stage, struct text text)
{
    struct text old = text_of(stage->firing->snapshot->set, pair_of(stage)->first);
    struct text fresh = text_of(stage->firing->snapshot->set, pair_of(stage)->second);
    for (const char *found; (found = memmem(text.data, text.size, old.data, old.size));) {
        size_t offset = (size_t)(found - text.data);
        stage->changed = true;
        stage_pass(stage, text_first(text, offset));
        stage_pass(stage, fresh);
        text = text_after(text, offset + old.size);
    }
    struct text rest = open_match(text, old);
    stage_pass(stage, text_first(text, text.size - rest.size));
    return rest;
}

static void write_replaced(struct stage *stage, struct text text)
{
    /* A match that began in held bytes is settled by as many new ones as the old text has. */
    while (stage->held.size && text.size) {
        struct text seam = text_first(text, pair_of(stage)->first.count);
        text = text_after(text, seam.size);
        if (!stage_hold(stage, seam)) {
            stage_pass(stage, text);
            return;
        }
        buffer_keep_last(&stage->held, replace_all(stage, buffer_text(&stage->held)).size);
    }
    if (text.size)
        stage_hold(stage, replace_all(stage, text));
}

const struct body_editor replace_effect = {
    .predict = predict, .write = write_replaced, .count = count_pairs};
