/* The fields of one HEADERS frame, and the same as the head of an HTTP/1.1 message.
 *
 * Rules know HTTP only in that form, so a stream that one matches is written in it and read back.
 */
#ifndef SNAG_CONTROL_RELAY_HTTP2_FIELDS_H
#define SNAG_CONTROL_RELAY_HTTP2_FIELDS_H

#include "core/base/text.h"
#include "core/rules/rule.h"

#include <nghttp2/nghttp2.h>

/* Starts zeroed. */
struct field_list {
    nghttp2_nv *items;
    size_t count;
    size_t bytes;
};

void field_list_add(struct field_list *list, struct text name, struct text value, uint8_t flags);
void field_list_clear(struct field_list *list);

/* The value of the first of that name. Its data is NULL if there is none. */
struct text field_list_value(const struct field_list *list, struct text name);

/* Writes the head of a message, which `is_whole` if no body follows. False if HTTP/1.1 cannot say
 * the same; the head can still be matched then. */
bool field_list_write(const struct field_list *list, enum direction direction, bool is_whole,
                      struct buffer *head);

/* Reads such a head back, after any edits. `original` is what was written, or is empty. */
struct field_list field_list_read(struct text head, enum direction direction,
                                  const struct field_list *original);

#endif
