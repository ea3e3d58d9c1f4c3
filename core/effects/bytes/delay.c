/* `delay`, `jitter` and `delay_p99`. */
#include "core/base/real.h"
#include "core/effects/bytes/shaper.h"

#define NORMAL_P99 2.3263478740408408 /* standard deviations */
#define LONGEST_NS 1e17

static uint64_t long_tailed_ns(const struct step *step, uint64_t bits)
{
    double median_ns = (double)step->delay_ns;
    double spread = real_log((double)step->delay_p99_ns / median_ns) / NORMAL_P99;
    double drawn_ns = median_ns * real_exp(spread * real_normal(bits));
    return (uint64_t)(drawn_ns < LONGEST_NS ? drawn_ns : LONGEST_NS);
}

static uint64_t delay_ns(struct firing *firing, enum direction direction, uint64_t offered_ns)
{
    struct pace *pace = &firing->pace[direction];
    if (pace->offered_ns != offered_ns) {
        pace->offered_ns = offered_ns;
        pace->offers++;
    }
    uint64_t bits = choice_mix(stream_key(firing, CHOICE_JITTER, direction), pace->offers);
    const struct step *step = firing->step;
    uint64_t base_ns =
        step->delay_p99_ns ? long_tailed_ns(step, choice_mix(bits, CHOICE_TAIL)) : step->delay_ns;
    return base_ns + choice_below(bits, step->jitter_ns + 1);
}

static void demand(const struct step *step, struct demand *demand)
{
    demand->delay_ns += greatest(step->delay_ns, step->delay_p99_ns) + step->jitter_ns;
}

const struct shaper delay_effect = {.delay_ns = delay_ns, .demand = demand};
