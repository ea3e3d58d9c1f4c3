/* A run of seeded draws. The same key gives the same run. */
#ifndef SNAG_CONTROL_UTIL_DICE_H
#define SNAG_CONTROL_UTIL_DICE_H

#include "core/base/choice.h"

#include <jansson.h>

struct dice {
    uint64_t key;
    uint64_t draws;
};

/* 0 if `bound` is. */
static inline uint64_t dice_below(struct dice *dice, uint64_t bound)
{
    return choice_below(choice_mix(dice->key, dice->draws++), bound);
}

static inline bool dice_one_in(struct dice *dice, uint64_t count)
{
    return dice_below(dice, count) == 0;
}

/* Borrowed, or NULL if the array is empty. */
static inline json_t *dice_item(struct dice *dice, const json_t *array)
{
    return json_array_get(array, dice_below(dice, json_array_size(array)));
}

#define DICE_PICK(dice, items) ((items)[dice_below(dice, sizeof(items) / sizeof *(items))])

#endif
