/* A wall clock that snag controls, as one word on the board: the table of nodes has one for each,
 * and the first is that of every process whose node has none of its own. 0 is the real clock. */
#ifndef SNAG_CORE_SHARED_WALL_H
#define SNAG_CORE_SHARED_WALL_H

#include <stdbool.h>
#include <stdint.h>

#define ENV_CLOCK "SNAG_CLOCK" /* among a daemon's variables, it says that it has --clock */

union wall_clock {
    struct {
        uint64_t is_own : 1; /* the node does not follow the first */
        uint64_t is_frozen : 1;
        int64_t us : 62; /* the Unix time at which it stands, or else how far it is ahead */
    };
    int64_t word;
};

static inline bool wall_is_real(union wall_clock clock)
{
    return !clock.is_frozen && !clock.us;
}

static inline union wall_clock wall_of(const _Atomic int64_t *clocks, uint16_t node)
{
    union wall_clock own = {.word = clocks[node]};
    return own.is_own ? own : (union wall_clock){.word = clocks[0]};
}

/* libsnag.so gives the word of its process to libsnag-clock.so, and knows that by the second. */
int64_t snag_wall_clock(void);
extern const char snag_clock_library;

#endif
