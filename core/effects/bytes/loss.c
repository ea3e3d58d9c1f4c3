/* `loss`: what a lost packet does to a stream of TCP. Packets are lost by their position in the
 * stream, however it is split. */
#include "core/effects/bytes/shaper.h"
#include "core/effects/handlers.h"

#define PACKET_BYTES 1448

/* Linux's least and longest wait before it sends again, and how often it tries. */
#define FIRST_WAIT_NS (200 * NS_PER_MS)
#define LONGEST_WAIT_NS (120 * NS_PER_S)
#define TRIES 16

static uint64_t stall_ns(const struct firing *firing, enum direction direction, uint64_t packet)
{
    uint64_t key = choice_mix(stream_key(firing, CHOICE_LOSS, direction), packet);
    uint64_t total_ns = 0;
    for (int try = 0; try < TRIES && choice_chance(choice_mix(key, try), firing->step->loss); try++)
        total_ns += least(FIRST_WAIT_NS << try, LONGEST_WAIT_NS);
    return total_ns;
}

static struct allowance allow(struct firing *firing, enum direction direction,
                              struct allowance wanted, uint64_t now_ns)
{
    struct pace *pace = &firing->pace[direction];
    if (pace->sound_bytes <= pace->passed_bytes) {
        uint64_t packet = pace->passed_bytes / PACKET_BYTES;
        pace->resent_ns = now_ns + stall_ns(firing, direction, packet);
        while (++packet * PACKET_BYTES < pace->passed_bytes + wanted.size &&
               !stall_ns(firing, direction, packet))
            continue;
        pace->sound_bytes = packet * PACKET_BYTES;
    }
    return (struct allowance){pace->resent_ns, pace->sound_bytes - pace->passed_bytes};
}

const struct shaper loss_effect = {.allow = allow};
