/* JSON as text: reading it within bounds, and writing numbers as they were typed. */
#ifndef SNAG_CONTROL_UTIL_JSON_TEXT_H
#define SNAG_CONTROL_UTIL_JSON_TEXT_H

#include <jansson.h>

/* Two bytes of text can become 250 in memory, so JSON is limited by its *weight*: about what it
 * takes there. */
#define JSON_WEIGHT_MAX ((size_t)128 << 20)
#define JSON_WEIGHT_LIMIT "would take more than the limit of 128MiB in memory"

#define JSON_METADATA_LEVELS 64
#define JSON_DOCUMENT_LEVELS (JSON_METADATA_LEVELS + 5) /* that of a step, in a whole document */

/* As json_loadb, but it first refuses what is too heavy, or has more `levels`. Then the error's
 * line is 0, and its text is a whole sentence. */
json_t *json_text_read(const char *text, size_t size, size_t flags, unsigned levels,
                       json_error_t *error);

size_t json_weight(const json_t *value);

/* As json_dumps, with each number in the fewest digits that read back the same. For free(). */
char *json_text_write(const json_t *value, size_t flags) __attribute__((returns_nonnull));

#endif
