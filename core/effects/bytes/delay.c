/* `delay` and `jitter`. */
#include "core/effects/bytes/shaper.h"

static uint64_t delay_ns(struct firing *firing, enum direction direction, uint64_t offered_ns)
{
    struct pace *pace = &firing->pace[direction];
    if (pace->offered_ns != offered_ns) {
        pace->offered_ns = offered_ns;
        pace->offers++;
    }
    uint64_t bits = choice_mix(stream_key(firing, CHOICE_JITTER, direction), pace->offers);
    return firing->step->delay_ns + choice_below(bits, firing->step->jitter_ns + 1);
}

static void demand(const struct step *step, struct demand *demand)
{
    demand->delay_ns += step->delay_ns + step->jitter_ns;
}

const struct shaper delay_effect = {.delay_ns = delay_ns, .demand = demand};
