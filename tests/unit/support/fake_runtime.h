/* A runtime for tests of the core: malloc with a ledger, a private board, and one connection. */
#ifndef SNAG_TESTS_UNIT_SUPPORT_FAKE_RUNTIME_H
#define SNAG_TESTS_UNIT_SUPPORT_FAKE_RUNTIME_H

#include "core/rules/unit.h"

#define FAKE_START_NS NS_PER_S

extern const struct runtime fake_runtime;
extern struct identity fake_identity;
extern size_t fake_bytes_taken;   /* and not yet given back */
extern long fake_takes_remaining; /* before `take` fails; negative for no limit */

/* The board, which fake_board_clear returns to its first state. */
struct board *fake_board(void);
void fake_board_clear(void);

/* A copy of `set` in force, stamped as the daemon would with counter i and instance i + 1. */
struct snapshot *fake_snapshot(const struct ruleset *set, uint64_t seed);

/* A connection from 127.0.0.1 to port 80 at FAKE_START_NS, which borrows `rules`. */
struct scope fake_scope(struct snapshot *snapshot, enum side side);

#endif
