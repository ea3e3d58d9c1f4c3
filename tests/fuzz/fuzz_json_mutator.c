/* Jansson is the judge: what it reads must be accepted, and must still be JSON once mutated. */
#include "core/base/choice.h"
#include "core/effects/http/json.h"
#include "tests/unit/support/fake_runtime.h"

#include <jansson.h>
#include <stdlib.h>

static bool is_json(struct text text)
{
    size_t flags = JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_t *value = json_loadb(text.data, text.size, flags, NULL);
    json_decref(value);
    return value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text document = {(const char *)data, size};
    uint64_t key = choice_hash(0, data, size);
    struct json_mutation mutation = {key % 2 ? 1 : 0.5, 1 + (uint32_t)choice_below(key, 31), key};
    struct buffer output = {.runtime = &fake_runtime};
    enum json_result result = json_mutate(document, &mutation, &output);

    /* Jansson overlooks a NUL after a number or a word. */
    if (text_find(document, '\0') == size && is_json(document) &&
        (result == JSON_INVALID || (result == JSON_CHANGED && !is_json(buffer_text(&output)))))
        abort();
    if (result == JSON_CHANGED && text_equals(document, buffer_text(&output)))
        abort();
    buffer_clear(&output);
    return 0;
}
