#include "core/protocols/http1/head.h"

static inline size_t line_end(struct text head, size_t offset)
{
    const char *found = head.data ? memchr(head.data + offset, '\n', head.size - offset) : NULL;
    return found ? (size_t)(found - head.data) + 1 : head.size;
}

bool head_next(struct text head, struct field *field)
{
    size_t start = field->offset ? field->offset + field->size : line_end(head, 0);
    if (start >= head.size || head.data[start] == '\r' || head.data[start] == '\n')
        return false;
    size_t end = line_end(head, start);
    while (end < head.size && (head.data[end] == ' ' || head.data[end] == '\t'))
        end = line_end(head, end);
    field->offset = start;
    field->size = end - start;
    if (end >= head.size)
        return false;
    struct text lines = {head.data + start, field->size};
    size_t colon = text_find(lines, ':');
    field->name = text_trim(text_first(lines, colon));
    field->value = text_trim(text_after(lines, colon + 1));
    return true;
}

bool head_next_named(struct text head, struct text name, struct field *field)
{
    if (!head.size)
        return false;
    const char *end = head.data + head.size;
    const char *at = head.data + (field->offset ? field->offset + field->size - 1 : 0);
    int initial = name.data[0] | ('a' - 'A');
    while ((at = memchr(at, '\n', (size_t)(end - at))) && ++at < end) {
        if ((*at | ('a' - 'A')) != initial ||
            !text_begins((struct text){at, (size_t)(end - at)}, name))
            continue;
        *field = (struct field){.offset = (size_t)(at - head.data)};
        if (head_next(head, field) && field->name.size == name.size)
            return true;
    }
    return false;
}

struct text head_value(struct text head, struct text name)
{
    struct field field = {0};
    return head_next_named(head, name, &field) ? field.value : TEXT("");
}

bool head_remove(struct buffer *head, struct text name)
{
    bool removed = false;
    struct field field = {0};
    while (head_next_named(buffer_text(head), name, &field) &&
           buffer_splice(head, field.offset, field.size, TEXT(""))) {
        field.size = 0;
        removed = true;
    }
    return removed;
}

HOT_PATH void head_add(struct buffer *head, struct text name, struct text value)
{
    if (head->failed)
        return;
    /* The empty line may lack its CR. */
    head->size -= head->data[head->size - 2] == '\r' ? 2 : 1;
    buffer_add(head, name);
    buffer_add(head, TEXT(": "));
    buffer_add(head, value);
    buffer_add(head, TEXT("\r\n\r\n"));
}

void head_set(struct buffer *head, struct text name, struct text value)
{
    head_remove(head, name);
    head_add(head, name, value);
}
