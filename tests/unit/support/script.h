/* Plays a fuzzer's input through one layer, as both streams of a connection.
 *
 * The first byte is the caller's, and the second picks the circumstances. The rest is text for the
 * current direction, with five `marks` between: to split there, to turn to the other direction, to
 * flush, to turn the master switch, and to finish. The rig checks the sink's contract and for
 * leaks. If the rules are lossless, the output must equal the input. */
#ifndef SNAG_TESTS_UNIT_SUPPORT_SCRIPT_H
#define SNAG_TESTS_UNIT_SUPPORT_SCRIPT_H

#include "tests/unit/support/rig.h"

void script_play(const struct protocol *protocol, const struct ruleset *set, bool is_lossless,
                 const char *marks, const uint8_t *data, size_t size);

#endif
