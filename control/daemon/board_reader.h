/* Reading the board's slots. Hosts may write anything there at any moment, so every index is
 * bounded, and what leaves here is a terminated copy. */
#ifndef SNAG_CONTROL_DAEMON_BOARD_READER_H
#define SNAG_CONTROL_DAEMON_BOARD_READER_H

#include "core/rules/unit.h"

/* Counts since the daemon started. */
struct totals {
    uint64_t connections;
    uint64_t untracked;
    uint64_t lost_bytes;
    uint64_t requests;
    uint64_t faults;
    uint64_t effects[EFFECTS];
    uint64_t bytes[DIRECTIONS];
    uint64_t events_dropped;
};

struct connection_copy {
    uint64_t id;
    uint32_t process_index; /* of its latest holder */
    uint64_t opened_ns;
    uint64_t bytes[DIRECTIONS];
    struct endpoints ends;
    bool is_reset; /* or is about to be, on request; its process may keep the socket for long */
    unsigned active_count;
    uint16_t active[STACK_MAX]; /* distinct rule counters */
    char name[SLOT_NAME_BYTES]; /* its Unix path or its server name, or empty */
};

/* How far a counter has come since `before`: never negative, and fit for a JSON integer. */
static inline int64_t counted_since(uint64_t now, uint64_t before)
{
    return now > before ? (int64_t)least(now - before, INT64_MAX) : 0;
}

struct totals board_reader_totals(const struct board *board);

uint32_t board_reader_process_slots(const struct board *board);
uint32_t board_reader_connection_slots(const struct board *board);

/* False if the slot is free. The first leaves the identity's `slot` empty. */
bool board_reader_process(const struct board *board, uint32_t index, struct identity *process);
bool board_reader_connection(const struct board *board, uint32_t index,
                             struct connection_copy *connection);

/* The number of open connections. If `active` is given, adds to each of its BOARD_RULES items the
 * connections that are under that counter's rule. */
uint32_t board_reader_open(const struct board *board, uint32_t *active);

/* Marks a connection to be reset at the next generation. False if it is not open, or has been
 * marked or reset before. */
bool board_reader_request_cut(struct board *board, uint64_t id);

/* Brings what a host wrote into range. */
void board_reader_clean_endpoints(struct endpoints *ends);

#endif
