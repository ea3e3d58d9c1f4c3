/* The value of one key, between literal text and canonical JSON. That of a key that repeats is an
 * array, even of one occurrence. */
#ifndef SNAG_CONTROL_RULES_VALUE_H
#define SNAG_CONTROL_RULES_VALUE_H

#include "control/rules/item.h"

json_t *value_from_text(const struct rules_key *key, struct bytes text, struct rules_error *error);
json_t *value_from_json(const struct rules_key *key, const json_t *json, struct rules_error *error);

/* Whether words and INI spell the value with escapes. Patterns keep their own backslashes. */
bool value_has_escapes(const struct rules_key *key);

/* The literal text of a canonical value, or of one occurrence in its array. */
struct bytes value_text(const struct rules_key *key, const json_t *value);

/* The items of a canonical value, in all its occurrences. */
struct items {
    struct item *item;
    size_t count;
};

/* `value` may be NULL, which has no items. Free the result even after a failure. */
bool value_items(const struct rules_key *key, const json_t *value, struct items *items,
                 struct rules_error *error);
void items_free(struct items *items);

#endif
