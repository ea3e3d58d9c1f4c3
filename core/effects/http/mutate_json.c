/* `mutate_json`. Each document goes on as soon as it is complete, so a stream of them flows. */
#include "core/base/choice.h"
#include "core/effects/http/effects.h"

#define REASON_NOT_JSON "the body is not JSON"

static uint64_t predict(struct stage *stage)
{
    if (stage->size != NEVER && stage->size > BODY_MAX_BYTES)
        stage->failure = REASON_LONG_BODY;
    else if (!stage->size)
        stage->failure = "the message has no body";
    return NEVER;
}

static void mutate_held(struct stage *stage, uint64_t document)
{
    const struct firing *firing = stage->firing;
    struct json_mutation mutation = {firing->step->mutate_json, firing->step->mutate_kinds,
                                     choice_mix(choice_mix(firing->key, CHOICE_JSON), document)};
    struct buffer output = {.runtime = stage->held.runtime};
    enum json_result result = json_mutate(buffer_text(&stage->held), &mutation, &output);
    if (result == JSON_CHANGED || result == JSON_UNCHANGED) {
        stage->changed |= result == JSON_CHANGED;
        stage_pass(stage, buffer_text(result == JSON_CHANGED ? &output : &stage->held));
        stage->held.size = 0;
    } else {
        stage_fail(stage, result == JSON_INVALID    ? "the body is not valid JSON"
                          : result == JSON_TOO_DEEP ? "the JSON is nested more than 1024 deep"
                                                    : REASON_NO_MEMORY);
    }
    buffer_clear(&output);
}

/* Many servers mislabel JSON, so objects and arrays are known by their first byte. Plain text may
 * begin like any other value, so those need the label. */
static bool can_begin_document(const struct stage *stage, char first)
{
    bool may_be_byte_order_mark = first == '\xef' && !stage->offset;
    return first == '{' || first == '[' ||
           (!stage->json.documents && (stage->pipeline->labelled_json ||
                                       (may_be_byte_order_mark && !stage->pipeline->endless)));
}

static void write_documents(struct stage *stage, struct text text)
{
    while (text.size && stage->state == STAGE_EDITING) {
        if (!stage->held.size) {
            struct text content = text_trim(text);
            size_t space = content.size ? (size_t)(content.data - text.data) : text.size;
            stage_pass(stage, text_first(text, space));
            text = text_after(text, space);
            if (!text.size)
                return;
            if (!can_begin_document(stage, text.data[0])) {
                stage_fail(stage, REASON_NOT_JSON);
                break;
            }
        }
        size_t end = json_split(&stage->json, text);
        struct text part = end ? text_first(text, end) : text;
        text = text_after(text, part.size);
        if (stage_hold(stage, part) && end)
            mutate_held(stage, stage->json.documents - 1);
    }
    stage_pass(stage, text);
}

static void finish(struct stage *stage)
{
    if (stage->held.size)
        mutate_held(stage, stage->json.documents);
    else if (!stage->json.documents)
        stage->failure = REASON_NOT_JSON;
}

const struct body_editor mutate_json_effect = {
    .predict = predict, .write = write_documents, .finish = finish};
