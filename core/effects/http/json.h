/* The JSON mutator. It changes leaves of a valid document and leaves all other bytes alone. */
#ifndef SNAG_CORE_EFFECTS_HTTP_JSON_H
#define SNAG_CORE_EFFECTS_HTTP_JSON_H

#include "core/rules/rule.h"

#define JSON_MAX_DEPTH 1024

struct json_mutation {
    double probability; /* per leaf */
    uint32_t kinds;     /* BIT(enum mutate_kind) */
    uint64_t key;       /* of the draws */
};

enum json_result {
    JSON_UNCHANGED, /* no leaf was drawn */
    JSON_CHANGED,
    JSON_INVALID,
    JSON_TOO_DEEP,
    JSON_NO_MEMORY,
};

/* Adds the mutated document to `output`, whose content means nothing unless it is JSON_CHANGED. */
enum json_result json_mutate(struct text document, const struct json_mutation *mutation,
                             struct buffer *output);

/* Finds where each object or array of a stream ends, so that none waits for the next. */
struct json_splitter {
    uint64_t documents; /* that have ended */
    uint64_t depth;
    bool in_string;
    bool escaped;
};

/* How much of `text` completes the current document, or 0 if it goes on. */
size_t json_split(struct json_splitter *splitter, struct text text);

/* For the mutator itself: what to do to a leaf that was drawn. */
enum leaf_type { LEAF_STRING, LEAF_NUMBER, LEAF_BOOLEAN, LEAF_NULL };

struct json_leaf {
    enum leaf_type type;
    struct text text; /* a string has its quotes */
    bool is_member;   /* of an object */
};

struct json_change {
    enum { JSON_KEEP, JSON_REPLACE, JSON_DROP, JSON_ADD_MEMBER } action;
    struct text text; /* the new value */
};

struct json_change json_choose_change(const struct json_leaf *leaf, uint32_t kinds, uint64_t key);

#endif
