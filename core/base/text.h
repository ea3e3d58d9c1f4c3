/* Text from the wire: a slice with no terminator and no locale, and a buffer that grows. */
#ifndef SNAG_CORE_BASE_TEXT_H
#define SNAG_CORE_BASE_TEXT_H

#include "core/base/runtime.h"

#include <string.h>

struct text {
    const char *data;
    size_t size;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})

/* These two stop at the end of the text. */
static inline struct text text_first(struct text text, uint64_t size)
{
    return (struct text){text.data, least(text.size, size)};
}

static inline struct text text_after(struct text text, uint64_t size)
{
    size = least(text.size, size);
    return (struct text){size ? text.data + size : text.data, text.size - size};
}

/* Where the first `character` is, or the size of the text. */
static inline size_t text_find(struct text text, char character)
{
    const char *found = text.size ? memchr(text.data, character, text.size) : NULL;
    return found ? (size_t)(found - text.data) : text.size;
}

/* Not tolower, which follows the host's locale. */
static inline int ascii_lower(char character)
{
    return character >= 'A' && character <= 'Z' ? character + ('a' - 'A') : character;
}

/* Without the spaces, tabs and line ends around it. */
struct text text_trim(struct text text);

static inline bool text_equals(struct text one, struct text other)
{
    return one.size == other.size && (!one.size || memcmp(one.data, other.data, one.size) == 0);
}

static inline bool text_begins_exactly(struct text text, struct text start)
{
    return text_equals(text_first(text, start.size), start);
}

/* The number in up to four bytes, the most significant first. */
static inline uint32_t text_big_endian(struct text bytes)
{
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

/* Whether they are equal, or `text` begins with or holds `word`, in any letter case. */
bool text_is(struct text text, struct text word);
bool text_begins(struct text text, struct text word);
bool text_mentions(struct text text, struct text word);

/* The number that the text begins with, or 0. Not strtol, whose symbol differs between glibcs. */
uint64_t text_leading_number(const char *text);

struct digits {
    char room[20];
};

/* Writes the number into `digits`, in base 10 or 16. */
struct text text_number(struct digits *digits, uint64_t number, unsigned base);

/* Empty when all but `runtime` is zero. A change that finds no memory leaves the content as it was
 * and sets `failed`, so a run of changes needs one check. */
struct buffer {
    const struct runtime *runtime;
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data, buffer->size};
}

/* Puts `text`, which lies outside the buffer, in place of `size` bytes at `offset`. */
bool buffer_splice(struct buffer *buffer, size_t offset, size_t size, struct text text);
bool buffer_add(struct buffer *buffer, struct text text);

/* Drops all but the last `size` bytes. */
void buffer_keep_last(struct buffer *buffer, size_t size);

/* Empties the buffer and gives its memory back. */
void buffer_clear(struct buffer *buffer);

#endif
