/* One line on standard error: redrawn in place on a terminal, and else written every 10 s. */
#ifndef SNAG_CONTROL_HUNT_PROGRESS_H
#define SNAG_CONTROL_HUNT_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool on_terminal;
    bool visible;
    uint64_t started_ns;
    uint64_t drawn_ns;
    /* The caller keeps these current. */
    const char *activity;
    uint64_t cases;
    uint64_t cases_max; /* or NEVER */
    uint64_t findings;
};

struct progress progress_start(uint64_t cases_max);

/* Redraws, at most ten times a second. Takes a `struct progress`. */
void progress_tick(void *progress);

/* Makes way for a message. */
void progress_hide(struct progress *progress);

#endif
