/* How text is spelled: escapes and quotes in words and INI, and bytes in JSON. */
#ifndef SNAG_CONTROL_RULES_SPELLING_H
#define SNAG_CONTROL_RULES_SPELLING_H

#include "control/rules/rules.h"

#include <stdio.h>

#define BLANKS " \t\r\n\v\f"
#define NO_BREAK_SPACE "\xc2\xa0" /* what a space becomes when it is copied from a web page */

/* Any bytes, with a NUL after them. `data` is for free(). */
struct bytes {
    char *data;
    size_t size;
};

struct bytes bytes_copy(const char *data, size_t size);

/* Text that is written piece by piece. Closing returns `text`, which is for free(). */
struct writer {
    FILE *stream;
    char *text;
    size_t size;
};

FILE *writer_open(struct writer *writer) __attribute__((returns_nonnull));
char *writer_close(struct writer *writer) __attribute__((returns_nonnull));

/* Whether `typed` is `name`, but for letter case and `-` or a space in place of `_`. */
bool same_name(const char *typed, const char *name);

/* Drops blanks from both ends, in place. */
char *trim(char *text);

bool is_utf8(const char *data, size_t size);
bool is_printable(const char *data, size_t size);

/* Reads \r \n \t \\ and \xHH. Any other backslash stays. Fails on a \x without two digits. */
bool unescape(const char *text, struct bytes *result);
char *escape(const char *data, size_t size);

/* `text` starts with a quote. Writes what it encloses, and returns what follows the closing quote,
 * or NULL if there is none. A backslash before that quote is dropped, and the others are kept. */
const char *unquote(const char *text, FILE *out);
void write_quoted(FILE *out, const char *text);

/* What a word processor makes of an opening quote. */
bool starts_with_curly_quote(const char *value);

/* A string, or {"base64": ...} for what is not UTF-8 or holds a NUL. */
json_t *bytes_to_json(const char *data, size_t size);
bool bytes_from_json(const json_t *json, struct bytes *result);

/* The text of a JSON string that holds no NUL, or else NULL. */
const char *plain_string(const json_t *json);

#endif
