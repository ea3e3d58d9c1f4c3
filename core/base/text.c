#include "core/base/text.h"

#define BUFFER_MIN_BYTES 512

static bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

struct text text_trim(struct text text)
{
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_space(text.data[0]))
        text = text_after(text, 1);
    return text;
}

bool text_begins(struct text text, struct text word)
{
    if (text.size < word.size)
        return false;
    for (size_t i = 0; i < word.size; i++)
        if (text.data[i] != word.data[i] && ascii_lower(text.data[i]) != ascii_lower(word.data[i]))
            return false;
    return true;
}

bool text_is(struct text text, struct text word)
{
    return text.size == word.size && text_begins(text, word);
}

bool text_mentions(struct text text, struct text word)
{
    for (; text.size; text = text_after(text, 1))
        if (text_begins(text, word))
            return true;
    return false;
}

uint64_t text_leading_number(const char *text)
{
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = 10 * number + (uint64_t)(*text - '0');
    return number;
}

struct text text_number(struct digits *digits, uint64_t number, unsigned base)
{
    size_t start = sizeof digits->room;
    do {
        digits->room[--start] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    return (struct text){digits->room + start, sizeof digits->room - start};
}

static bool reserve(struct buffer *buffer, size_t size)
{
    if (buffer->data && size <= buffer->capacity)
        return true;
    size_t capacity = BUFFER_MIN_BYTES;
    while (capacity < size)
        capacity *= 2;
    char *data = buffer->runtime->take(capacity);
    if (!data)
        return false;
    if (buffer->data) {
        memcpy(data, buffer->data, buffer->size);
        buffer->runtime->give(buffer->data, buffer->capacity);
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_splice(struct buffer *buffer, size_t offset, size_t size, struct text text)
{
    if (!size && !text.size)
        return !buffer->failed;
    if (buffer->failed || !reserve(buffer, buffer->size - size + text.size)) {
        buffer->failed = true;
        return false;
    }
    char *place = buffer->data + offset;
    memmove(place + text.size, place + size, buffer->size - offset - size);
    if (text.size)
        memcpy(place, text.data, text.size);
    buffer->size = buffer->size - size + text.size;
    return true;
}

bool buffer_add(struct buffer *buffer, struct text text)
{
    return buffer_splice(buffer, buffer->size, 0, text);
}

void buffer_keep_last(struct buffer *buffer, size_t size)
{
    if (size)
        memmove(buffer->data, buffer->data + buffer->size - size, size);
    buffer->size = size;
}

void buffer_clear(struct buffer *buffer)
{
    if (buffer->data)
        buffer->runtime->give(buffer->data, buffer->capacity);
    *buffer = (struct buffer){.runtime = buffer->runtime};
}
