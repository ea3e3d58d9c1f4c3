/* Globs on text from the wire, which has a length and no locale: `*` (which crosses `/`), `?`,
 * `[a-z]`, `[!a-z]`, and a backslash that quotes the next character. Takes at most pattern length
 * times text length steps, and no memory. */
#ifndef SNAG_CORE_BASE_GLOB_H
#define SNAG_CORE_BASE_GLOB_H

#include "core/base/basics.h"

enum glob_case { GLOB_EXACT_CASE, GLOB_ANY_CASE };

bool glob_match(const char *pattern, const char *text, size_t size, enum glob_case letters);

/* Whether it could match some longer text that begins so.
 */
bool glob_may_match_more(const char *pattern, const char *text, size_t size,
                         enum glob_case letters);

#endif
