#include "core/stream/pace.h"

#include "core/base/choice.h"

/* After a stall, a rate makes up for this much lost time, and no more. */
#define CATCH_UP_NS (250 * NS_PER_MS)
#define PACKET_BYTES 1460

static uint64_t stream_key(const struct firing *firing, int use, enum direction direction)
{
    return choice_mix(choice_mix(firing->key, (uint64_t)use), direction);
}

uint64_t pace_delay_ns(struct firing *firing, enum direction direction, uint64_t offered_ns)
{
    struct pace *pace = &firing->pace[direction];
    if (pace->offered_ns != offered_ns) {
        pace->offered_ns = offered_ns;
        pace->offers++;
    }
    uint64_t bits = choice_mix(stream_key(firing, CHOICE_JITTER, direction), pace->offers);
    return firing->step->delay_ns + choice_below(bits, firing->step->jitter_ns + 1);
}

/* A millisecond's worth; at low rates up to ten, so as to wake less often than once a packet. */
static uint64_t quantum_bytes(double bytes_per_s)
{
    uint64_t low = least((uint64_t)(bytes_per_s / 100), PACKET_BYTES);
    return greatest(greatest((uint64_t)(bytes_per_s / 1000), low), 1);
}

/* Bytes are paid for with time before they go, which is why there is no initial burst. */
struct allowance pace_bandwidth(struct firing *firing, enum direction direction,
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

struct allowance pace_drip(struct firing *firing, enum direction direction, struct allowance wanted,
                           uint64_t now_ns)
{
    const struct step *step = firing->step;
    struct pace *pace = &firing->pace[direction];
    if (pace->piece_bytes)
        return (struct allowance){wanted.at_ns, pace->piece_bytes};

    uint64_t at_ns = greatest(pace->next_piece_ns, wanted.at_ns);
    if (at_ns <= now_ns) {
        /* Keep to the beat, unless it is so far behind that pieces would run together. */
        bool behind = now_ns - at_ns > step->drip_interval_ns / 2;
        pace->next_piece_ns = (behind ? now_ns : at_ns) + step->drip_interval_ns;
        pace->piece_bytes = step->drip_bytes;
    }
    return (struct allowance){at_ns, step->drip_bytes};
}

bool pace_corrupt(const struct firing *firing, enum direction direction, unsigned char *data,
                  size_t size)
{
    uint64_t key = stream_key(firing, CHOICE_CORRUPT, direction);
    uint64_t position = firing->pace[direction].passed_bytes;
    bool flipped = false;
    for (size_t i = 0; i < size; i++)
        if (choice_chance(choice_mix(key, position + i), firing->step->corrupt)) {
            data[i] ^= 0xff;
            flipped = true;
        }
    return flipped;
}

void pace_pass(struct pace *pace, uint64_t size)
{
    pace->passed_bytes += size;
    pace->paid_bytes -= least(pace->paid_bytes, size);
    pace->piece_bytes -= least(pace->piece_bytes, size);
}

void pace_pass_elsewhere(struct firing *firing, enum direction direction, uint64_t size,
                         uint64_t now_ns)
{
    struct pace *pace = &firing->pace[direction];
    pace->passed_bytes += size;
    pace->paid_bytes = pace->piece_bytes = 0;
    pace->paid_ns = now_ns;
    pace->next_piece_ns = now_ns + firing->step->drip_interval_ns;
}
