/* Refusals. While rules are read, the place in a `struct rules_error` follows the reader, so that
 * whoever finds a fault only has to say what it is. */
#ifndef SNAG_CONTROL_RULES_ERROR_H
#define SNAG_CONTROL_RULES_ERROR_H

#include "control/rules/rules.h"

/* Each public function starts with this. `file` may be NULL. */
void error_begin(struct rules_error *error, const char *file);

/* NULL clears. A new rule also clears the key and the step. */
void error_at_rule(struct rules_error *error, const char *id);
void error_at_key(struct rules_error *error, const char *name);

/* Writes the place and the reason into `text`. */
void error_write(struct rules_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define REFUSE(...) (error_write(__VA_ARGS__), false)
#define REFUSE_NULL(...) (error_write(__VA_ARGS__), NULL)

/* The name that `typed` is most likely a slip for, or NULL. `names` ends with NULL. */
const char *nearest_name(const char *typed, const char *const names[]);

/* "a, b or c", for free(). */
char *list_names(const char *const names[]);

/* "unknown WHAT 'typed'", with the nearest name or else all of them. */
void error_unknown(struct rules_error *error, const char *what, const char *typed,
                   const char *const names[]);

#endif
