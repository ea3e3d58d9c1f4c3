/* `drip`. */
#include "core/effects/bytes/shaper.h"

static struct allowance allow(struct firing *firing, enum direction direction,
                              struct allowance wanted, uint64_t now_ns)
{
    const struct step *step = firing->step;
    struct pace *pace = &firing->pace[direction];
    if (pace->piece_bytes)
        return (struct allowance){wanted.at_ns, pace->piece_bytes};

    uint64_t at_ns = greatest(pace->next_piece_ns, wanted.at_ns);
    if (at_ns <= now_ns) {
        /* Keep to the beat, unless it is so far behind that pieces would run together. */
        bool behind = now_ns - at_ns > step->drip.time_ns / 2;
        pace->next_piece_ns = (behind ? now_ns : at_ns) + step->drip.time_ns;
        pace->piece_bytes = step->drip.amount;
    }
    return (struct allowance){at_ns, step->drip.amount};
}

static void demand(const struct step *step, struct demand *demand)
{
    demand->piece_bytes = greatest(demand->piece_bytes, step->drip.amount);
    if (step->drip.time_ns)
        demand_rate(demand, (double)step->drip.amount * 1e9 / (double)step->drip.time_ns);
}

const struct shaper drip_effect = {.allow = allow, .demand = demand};
