/* Any rules file is refused with a message, or gives a document that round-trips. */
#include "tests/unit/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rules_error error;
    check_outcome(rules_from_text((const char *)data, size, "fuzz.ini", RULES_NO_FILES, &error),
                  &error);
    return 0;
}
