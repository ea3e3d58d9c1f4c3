#include "control/hunt/novelty.h"

#include "control/hunt/scenario.h"
#include "control/util/text.h"

#include <stdlib.h>

#define EXACT_COUNT_MAX 8

/* Small counts are retries, and each matters. Large ones differ by chance. */
static size_t bucket(size_t count)
{
    return count <= EXACT_COUNT_MAX ? count : EXACT_COUNT_MAX + 64 - (size_t)__builtin_clzll(count);
}

static void note(json_t *seen, char *trait)
{
    json_object_set_new(seen, trait, json_true());
    free(trait);
}

bool novelty_note(json_t *seen, const struct targets *targets, struct failure failure)
{
    size_t before = json_object_size(seen);
    note(seen, text_printf("%s with %zu targets", failure.expect, targets->count));
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        char *key = scenario_key(target->match);
        note(seen, text_printf("%d %s %zu times", (int)target->shape, key, bucket(target->count)));
        free(key);
    }
    return json_object_size(seen) > before;
}
