/* Any JSON, as a rule or a document, is refused with a message or round-trips. */
#include "control/util/iso_time.h"
#include "control/util/json_text.h"
#include "tests/unit/support/round_trip.h"

#include <stdlib.h>

static void check_text(const json_t *json)
{
    char *text = json_text_write(json, JSON_ENCODE_ANY);
    json_t *again = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    if (!json_equal(json, again))
        abort();
    iso_time_read(json_string_value(json) ?: "", &(int64_t){0}, &(bool){false});
    json_decref(again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *json = json_text_read((const char *)data, size, JSON_ALLOW_NUL | JSON_DECODE_ANY,
                                  JSON_DOCUMENT_LEVELS, &(json_error_t){0});
    if (!json)
        return 0;
    check_text(json);
    struct rules_error error;
    check_outcome(rules_canonical_document(json, &error), &error);
    json_t *rule = rules_canonical_rule("fuzz", json, &error);
    check_outcome(rule ? json_pack("{s[o]}", "rules", rule) : NULL, &error);
    json_decref(json);
    return 0;
}
