/* A short list of processes in one word, so that it changes in one step and needs no lock.
 *
 * A member is the index of a process's slot on the board, plus one. The first is in the lowest
 * bits. */
#ifndef SNAG_CORE_SHARED_ROSTER_H
#define SNAG_CORE_SHARED_ROSTER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define ROSTER_MAX 4
#define ROSTER_MEMBER_BITS 16

static inline unsigned roster_size(uint64_t roster)
{
    return roster ? ROSTER_MAX - (unsigned)__builtin_clzll(roster) / ROSTER_MEMBER_BITS : 0;
}

static inline uint16_t roster_at(uint64_t roster, unsigned place)
{
    return (uint16_t)(roster >> place * ROSTER_MEMBER_BITS);
}

/* 0 if it is empty. */
static inline uint16_t roster_last(uint64_t roster)
{
    return roster ? roster_at(roster, roster_size(roster) - 1) : 0;
}

/* With `member` at the end. A full roster loses its first. */
static inline uint64_t roster_with(uint64_t roster, uint16_t member)
{
    if (roster_size(roster) == ROSTER_MAX)
        roster >>= ROSTER_MEMBER_BITS;
    return roster | (uint64_t)member << roster_size(roster) * ROSTER_MEMBER_BITS;
}

static inline uint64_t roster_without(uint64_t roster, uint16_t member)
{
    uint64_t others = 0;
    for (; roster; roster >>= ROSTER_MEMBER_BITS)
        if (roster_at(roster, 0) != member)
            others = roster_with(others, roster_at(roster, 0));
    return others;
}

static inline bool roster_has(uint64_t roster, uint16_t member)
{
    while (roster && roster_at(roster, 0) != member)
        roster >>= ROSTER_MEMBER_BITS;
    return roster != 0;
}

/* Takes `member` out of a shared roster. One that this empties becomes `if_empty`. Returns whether
 * it was emptied. */
static inline bool roster_remove(_Atomic uint64_t *shared, uint16_t member, uint64_t if_empty)
{
    uint64_t roster = atomic_load(shared);
    while (roster_has(roster, member)) {
        uint64_t others = roster_without(roster, member);
        if (atomic_compare_exchange_weak(shared, &roster, others ? others : if_empty))
            return !others;
    }
    return false;
}

#endif
