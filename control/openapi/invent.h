/* Seeded values that fit a schema, with a taste for its edges. */
#ifndef SNAG_CONTROL_OPENAPI_INVENT_H
#define SNAG_CONTROL_OPENAPI_INVENT_H

#include "control/openapi/schema.h"
#include "control/util/dice.h"

/* Where the value must travel. Outside JSON there is no null, and nothing empty. */
enum medium { MEDIUM_JSON, MEDIUM_URL, MEDIUM_HEADER };

struct inventor {
    const struct description *description;
    struct dice *dice;
    enum medium medium;
    bool is_plain;   /* ordinary values and the description's examples, as far as they fit */
    size_t effort;   /* spent so far; past a limit it gives up */
    const char *why; /* it last failed */
};

/* A value that schema_check accepts in a request, as a new reference; or NULL. */
json_t *invent(struct inventor *inventor, const json_t *schema);

/* The first guesses of that, which may not fit. `parts` is an array of schemas that all apply. */
json_t *invent_number(struct inventor *inventor, const json_t *parts, bool is_integer);
json_t *invent_string(struct inventor *inventor, const json_t *parts);

struct span_of_counts {
    size_t low;
    size_t high;
};

/* What all the parts allow, by a pair of keywords such as minItems and maxItems. */
struct span_of_counts invent_counts(const json_t *parts, const char *low, const char *high);

#endif
