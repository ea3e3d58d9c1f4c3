/* `bandwidth` and `shared`. */
#include "core/effects/bytes/shaper.h"

/* After a stall, a rate makes up for this much lost time, and no more. */
#define CATCH_UP_NS (250 * NS_PER_MS)
#define PACKET_BYTES 1460

/* A millisecond's worth; at low rates up to ten, so as to wake less often than once a packet. */
static uint64_t quantum_bytes(double bytes_per_s)
{
    uint64_t low = least((uint64_t)(bytes_per_s / 100), PACKET_BYTES);
    return greatest(greatest((uint64_t)(bytes_per_s / 1000), low), 1);
}

/* Bytes are paid for with time before they go, which is why there is no initial burst. */
static struct allowance allow(struct firing *firing, enum direction direction,
                              struct allowance wanted, uint64_t now_ns)
{
    const struct step *step = firing->step;
    struct pace *pace = &firing->pace[direction];
    if (!pace->paid_bytes) {
        pace->paid_bytes = least(wanted.size, quantum_bytes(step->bytes_per_s));
        double exact_ns = (double)pace->paid_bytes * (double)NS_PER_S / step->bytes_per_s;
        uint64_t cost_ns = (uint64_t)exact_ns + ((double)(uint64_t)exact_ns < exact_ns);
        uint64_t from_ns =
            greatest(greatest(wanted.at_ns, firing->since_ns), now_ns - least(now_ns, CATCH_UP_NS));
        if (step->shared) {
            _Atomic uint64_t *budget =
                &firing->snapshot->board->rules[firing->rule->counter].budget_ns[direction];
            uint64_t spent_ns = atomic_load(budget);
            do
                pace->paid_ns = greatest(spent_ns, from_ns) + cost_ns;
            while (!atomic_compare_exchange_weak(budget, &spent_ns, pace->paid_ns));
        } else {
            pace->paid_ns = greatest(pace->paid_ns, from_ns) + cost_ns;
        }
    }
    return (struct allowance){pace->paid_ns, pace->paid_bytes};
}

static void demand(const struct step *step, struct demand *demand)
{
    demand_rate(demand, step->bytes_per_s);
}

const struct shaper bandwidth_effect = {.allow = allow, .demand = demand};
