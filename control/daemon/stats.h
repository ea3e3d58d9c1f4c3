/* Counters, gauges and history, read from the board. JSON results are new references. */
#ifndef SNAG_CONTROL_DAEMON_STATS_H
#define SNAG_CONTROL_DAEMON_STATS_H

#include "control/daemon/board_reader.h"
#include "control/daemon/ring.h"
#include "control/daemon/rulebook.h"

#define HISTORY_SAMPLES 600

struct sample {
    double unix_s;
    uint32_t open;
    struct totals counts; /* of its own interval */
};

/* Starts zeroed, but for the two pointers. */
struct stats {
    struct rulebook *book;
    const struct ring_reader *reader;
    struct totals baseline;
    struct totals sampled; /* when the last sample was taken */
    uint64_t sample_count;
    struct sample samples[HISTORY_SAMPLES];
};

enum stats_span { SINCE_RESET, SINCE_START };

/* As GET /v1/stats. */
json_t *stats_json(const struct stats *stats, enum stats_span span);

void stats_reset(struct stats *stats);

/* Adds a sample to the history. */
void stats_take_sample(struct stats *stats, uint64_t now_ns);

json_t *stats_last_sample(const struct stats *stats);
json_t *stats_history(const struct stats *stats);

#endif
