/* The regular expressions of JSON Schema, which are JavaScript's. For one thread. */
#ifndef SNAG_CONTROL_OPENAPI_REGEX_H
#define SNAG_CONTROL_OPENAPI_REGEX_H

#include "control/util/dice.h"
#include "core/base/text.h"

enum regex_result { REGEX_MISSES, REGEX_MATCHES, REGEX_UNSURE };

/* It is unsure of a pattern that does not compile, or that takes too long. */
enum regex_result regex_search(const char *pattern, struct text text);
bool regex_matches(const char *pattern, const char *text);

struct regex_taste {
    unsigned repeats; /* what each quantifier comes nearest to; 0 for a few, at random */
    bool is_tame;     /* letters and digits, wherever they fit */
};

/* Text that is likely to match, for free(). Assertions and back-references are passed over, so the
 * caller must check it. */
char *regex_example(const char *pattern, struct dice *dice, struct regex_taste taste);

#endif
