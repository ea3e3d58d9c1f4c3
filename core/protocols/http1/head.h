/* The fields of a complete head, read and edited in place so that all other bytes stay as their
 * sender wrote them. A head runs from its start line through the empty line. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_HEAD_H
#define SNAG_CORE_PROTOCOLS_HTTP1_HEAD_H

#include "core/base/text.h"

struct field {
    struct text name;
    struct text value; /* trimmed */
    size_t offset;     /* of its line in the head */
    size_t size;       /* with its line end and any continuation lines */
};

/* Moves to the next field, or to the first from a zeroed one. False after the last. */
bool head_next(struct text head, struct field *field);

/* The same, for fields of that name, which is not empty, in any letter case. */
bool head_next_named(struct text head, struct text name, struct field *field);

/* The value of the first field of that name, or empty text. */
struct text head_value(struct text head, struct text name);

/* Removes every field of that name, and returns whether there was one. */
bool head_remove(struct buffer *head, struct text name);

/* Adds a field after the others. `head_set` first removes those of its name. */
void head_add(struct buffer *head, struct text name, struct text value);
void head_set(struct buffer *head, struct text name, struct text value);

#endif
