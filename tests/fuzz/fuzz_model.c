/* Any fault model is refused with a message, or gives a document that round-trips. Input that is
 * not a JSON object is tried as a `pathPattern`. */
#include "control/rules/spelling.h"
#include "tests/unit/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *model = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(model)) {
        json_decref(model);
        model = json_pack("{s[{ss s{so} s[{}]}]}", "rules", "id", "fuzz", "match", "pathPattern",
                          bytes_to_json((const char *)data, size), "sequence");
    }
    json_object_set_new(model, "schema", json_string("wp-codebox/transport-fault-model/v1"));
    struct rules_error error;
    check_outcome(rules_canonical_document(model, &error), &error);
    json_decref(model);
    return 0;
}
