/* Any words are refused with a message, or give a rule that round-trips. */
#include "control/rules/spelling.h"
#include "tests/unit/support/round_trip.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rules_error error;
    struct bytes words = bytes_copy((const char *)data, size);
    json_t *rule = rules_from_words("fuzz", words.data, RULES_NO_FILES, &error);
    check_outcome(rule ? json_pack("{s[o]}", "rules", rule) : NULL, &error);
    rule = rules_chaos(0.5, words.data, NULL, &error);
    check_outcome(rule ? json_pack("{s[o]}", "rules", rule) : NULL, &error);
    free(words.data);
    return 0;
}
