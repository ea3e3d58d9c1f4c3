/* The index of each row of rules_keys. */
#ifndef SNAG_CONTROL_RULES_KEYS_H
#define SNAG_CONTROL_RULES_KEYS_H

#include "control/rules/rules.h"

#define DURATION_MAX_NS (8760ULL * 3600 * NS_PER_S)
#define SIZE_MAX_BYTES (1ULL << 50)

enum key_id {
    KEY_SIDE,
    KEY_PORT,
    KEY_PEER,
    KEY_UNIX,
    KEY_PROCESS,
    KEY_CONTAINS,
    KEY_METHOD,
    KEY_HOST,
    KEY_PATH,
    KEY_EXCLUDE_PATH,
    KEY_PATH_REGEX,
    KEY_HEADER,
    KEY_IF_STATUS,

    KEY_PROBABILITY,
    KEY_SKIP,
    KEY_TIMES,
    KEY_START,
    KEY_DURATION,
    KEY_EVERY,
    KEY_REPEAT,
    KEY_FINAL,
    KEY_ENABLED,
    KEY_METADATA,

    KEY_STATUS,
    KEY_SET_STATUS,
    KEY_BODY,
    KEY_BODY_FILE,
    KEY_SET_HEADER,
    KEY_REMOVE_HEADER,
    KEY_HEADER_HAVOC,
    KEY_REPLACE,
    KEY_MUTATE_JSON,
    KEY_MUTATE_KINDS,
    KEY_MANGLE,
    KEY_TRUNCATE,
    KEY_RECHUNK,
    KEY_RATE_LIMIT,

    KEY_DELAY,
    KEY_JITTER,
    KEY_BANDWIDTH,
    KEY_SHARED,
    KEY_DRIP,
    KEY_CORRUPT,
    KEY_CUT,
    KEY_CUT_AFTER,
    KEY_AFTER,
    KEY_CLOSE_DELAY,
    KEY_CONNECT,
    KEY_CONNECT_DELAY,
    KEY_REDIRECT,

    KEY_PASS,
    KEY_STREAM,
    KEY_COUNT,
    KEY_STEP_METADATA,
    KEYS
};

/* The choices of `stream`. One more than each is its set of directions. */
enum stream_choice { CHOOSE_DOWN, CHOOSE_UP, CHOOSE_BOTH };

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
