/* Any JSON, as a rule or a document, is refused with a message or round-trips. */
#include "tests/unit/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *json = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
    if (!json)
        return 0;
    struct rules_error error;
    check_outcome(rules_canonical_document(json, &error), &error);
    json_t *rule = rules_canonical_rule("fuzz", json, &error);
    check_outcome(rule ? json_pack("{s[o]}", "rules", rule) : NULL, &error);
    json_decref(json);
    return 0;
}
