/* Seeded choice. There is no generator with state: each draw is a pure function of a key, and keys
 * derive from the seed, the rule's id and the match's ordinal. Users rely on a seed giving the
 * same faults in every release, so these functions must not change. */
#ifndef SNAG_CORE_BASE_CHOICE_H
#define SNAG_CORE_BASE_CHOICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A new key, or 64 random bits, from a key and a number that tells this use from the others. */
static inline uint64_t choice_mix(uint64_t key, uint64_t number)
{
    uint64_t bits = key + (number + 1) * 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
    return bits ^ (bits >> 31);
}

static inline uint64_t choice_hash(uint64_t key, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        key = choice_mix(key, ((const unsigned char *)data)[i]);
    return key;
}

/* True for that share of all `bits`. */
static inline bool choice_chance(uint64_t bits, double probability)
{
    return (double)(bits >> 11) * 0x1p-53 < probability;
}

/* A number below `bound`. */
static inline uint64_t choice_below(uint64_t bits, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)bits * bound) >> 64);
}

#endif
