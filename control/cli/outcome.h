/* What a run's rules came to, so that none does nothing in silence. */
#ifndef SNAG_CONTROL_CLI_OUTCOME_H
#define SNAG_CONTROL_CLI_OUTCOME_H

#include <jansson.h>
#include <stdbool.h>

/* Names each rule in `stats` that never fired or had faults skipped, and is true if there is none.
 * `document` holds the rules that the run began with: one that is disabled there need not fire,
 * and one that only passes need only match. */
bool outcome_report(const json_t *stats, const json_t *document);

#endif
