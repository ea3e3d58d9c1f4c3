/* The index of each row of rules_keys. */
#ifndef SNAG_CONTROL_RULES_KEYS_H
#define SNAG_CONTROL_RULES_KEYS_H

#include "control/rules/rules.h"

#define DURATION_MAX_NS (8760ULL * 3600 * NS_PER_S)
#define SIZE_MAX_BYTES (1ULL << 50)

enum key_id {
#define KEY(ID, ...) KEY_##ID,
#include "control/rules/key_table.h"
#undef KEY
    KEYS
};

/* KEYS for a key that is not in the table, such as a document's setting. */
static inline enum key_id key_id(const struct rules_key *key)
{
    uintptr_t index = ((uintptr_t)key - (uintptr_t)rules_keys) / sizeof *key;
    return index < KEYS ? (enum key_id)index : KEYS;
}

static inline bool key_of_step(const struct rules_key *key)
{
    return key->group >= GROUP_STEP;
}

#endif
