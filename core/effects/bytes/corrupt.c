/* `corrupt`: flips bytes by their position in the stream, however it is split. */
#include "core/effects/bytes/shaper.h"

static bool flip(const struct firing *firing, enum direction direction, unsigned char *data,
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

const struct shaper corrupt_effect = {.change = flip};
