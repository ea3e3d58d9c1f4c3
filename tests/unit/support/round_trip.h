/* What must hold for whatever the rule readers accept or refuse. Each check aborts if it fails. */
#ifndef SNAG_TESTS_ROUND_TRIP_H
#define SNAG_TESTS_ROUND_TRIP_H

#include "control/rules/rules.h"

/* The document prints as INI, words and JSON that read back the same, and it compiles and links.
 * Rules with `peer` or `redirect` are not compiled, so that no name is looked up. */
void check_round_trips(const json_t *document);

/* Takes a reader's result over: a document that round-trips, or NULL with a printable error. */
void check_outcome(json_t *document, const struct rules_error *error);

#endif
