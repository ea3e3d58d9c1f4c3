/* The wall clocks of --clock: changing them, showing them, and telling whom they do not reach. */
#ifndef SNAG_CONTROL_DAEMON_CLOCKS_H
#define SNAG_CONTROL_DAEMON_CLOCKS_H

#include "core/shared/board.h"

#include <jansson.h>

enum clock_action { CLOCK_FREEZE, CLOCK_RESUME, CLOCK_ADVANCE, CLOCK_SKEW, CLOCK_SET, CLOCK_RESET };

/* Changes the clock of one node, or with 0 all clocks. `us` is a duration or a Unix time. False,
 * with no change, if a clock would leave the years 1970 to 2261. */
bool clocks_change(struct board *board, uint16_t node, enum clock_action action, int64_t us);

/* As GET /v1/clock. A new reference. */
json_t *clocks_json(const struct board *board);

/* Whether the process in that slot is to see another time than the real one. */
bool clocks_are_changed(const struct board *board, uint32_t index);

/* Why it does not, for free(); or NULL if it does. */
char *clocks_explain_unmoved(const struct board *board, uint32_t index);

#endif
