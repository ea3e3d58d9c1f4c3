#include "control/relay/http2/fields.h"

#include "control/util/memory.h"
#include "core/protocols/http1/answer.h"
#include "core/protocols/http1/head.h"
#include "core/protocols/http1/reader.h"

#include <stdlib.h>

#define STATUS_DIGITS 3

static struct text name_of(const nghttp2_nv *item)
{
    return (struct text){(char *)item->name, item->namelen};
}

static struct text value_of(const nghttp2_nv *item)
{
    return (struct text){(char *)item->value, item->valuelen};
}

void field_list_add(struct field_list *list, struct text name, struct text value, uint8_t flags)
{
    if (list->count % 16 == 0)
        list->items = must(reallocarray(list->items, list->count + 16, sizeof *list->items));
    uint8_t *both = must(malloc(name.size + value.size + 1));
    memcpy(mempcpy(both, name.data, name.size), value.data ?: "", value.size);
    list->items[list->count++] = (nghttp2_nv){both, both + name.size, name.size, value.size,
                                              flags & NGHTTP2_NV_FLAG_NO_INDEX};
    list->bytes += name.size + value.size + sizeof *list->items;
}

void field_list_clear(struct field_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].name);
    free(list->items);
    *list = (struct field_list){0};
}

struct text field_list_value(const struct field_list *list, struct text name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equals(name_of(&list->items[i]), name))
            return value_of(&list->items[i]);
    return (struct text){0};
}

/* HTTP/2 forbids these. */
static bool is_of_connection(struct text name)
{
    return text_is(name, TEXT("connection")) || text_is(name, TEXT("transfer-encoding")) ||
           text_is(name, TEXT("keep-alive")) || text_is(name, TEXT("proxy-connection")) ||
           text_is(name, TEXT("upgrade"));
}

static bool is_pseudo(struct text name)
{
    return name.size && *name.data == ':';
}

static void add_texts(struct buffer *head, const struct text *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add(head, texts[i]);
}

#define ADD(head, ...)                                                                             \
    add_texts(head, (struct text[]){__VA_ARGS__},                                                  \
              sizeof((struct text[]){__VA_ARGS__}) / sizeof(struct text))

static void write_start(const struct field_list *list, enum direction direction,
                        struct buffer *head)
{
    struct text authority = field_list_value(list, TEXT(":authority"));
    struct text path = field_list_value(list, TEXT(":path"));
    struct text status = field_list_value(list, TEXT(":status"));
    char digits[STATUS_DIGITS + 1] = "";
    memcpy(digits, status.data ?: "", least(status.size, STATUS_DIGITS));
    if (direction == DOWN)
        ADD(head, TEXT("HTTP/1.1 "), status, TEXT(" "),
            status_phrase((uint16_t)text_leading_number(digits)), TEXT("\r\n"));
    else
        ADD(head, field_list_value(list, TEXT(":method")), TEXT(" "), path.data ? path : authority,
            TEXT(" HTTP/1.1\r\n"));
    if (authority.data && !field_list_value(list, TEXT("host")).data)
        ADD(head, TEXT("host: "), authority, TEXT("\r\n"));
}

/* A client may send each cookie as a field of its own. */
static void write_cookies(const struct field_list *list, struct buffer *head)
{
    size_t start = head->size;
    for (size_t i = 0; i < list->count; i++)
        if (text_equals(name_of(&list->items[i]), TEXT("cookie")))
            ADD(head, head->size == start ? TEXT("cookie: ") : TEXT("; "),
                value_of(&list->items[i]));
    if (head->size > start)
        ADD(head, TEXT("\r\n"));
}

static bool is_one_head(struct text head, enum direction direction)
{
    struct reader reader;
    reader_open(&reader, direction);
    reader.is_alone = true;
    struct piece piece = reader_next(&reader, head, METHOD_OTHER);
    return piece.kind == PIECE_HEAD_END && piece.text.size == head.size && !reader.message.upgrades;
}

bool field_list_write(const struct field_list *list, enum direction direction, bool is_whole,
                      struct buffer *head)
{
    bool fits = true;
    write_start(list, direction, head);
    for (size_t i = 0; i < list->count; i++) {
        const nghttp2_nv *item = &list->items[i];
        struct text name = name_of(item);
        fits &= nghttp2_check_header_name(item->name, item->namelen) &&
                nghttp2_check_header_value(item->value, item->valuelen) && !is_of_connection(name);
        if (!is_pseudo(name) && !text_equals(name, TEXT("cookie")))
            ADD(head, name, TEXT(": "), value_of(item), TEXT("\r\n"));
    }
    write_cookies(list, head);
    if (is_whole && !field_list_value(list, TEXT("content-length")).data)
        ADD(head, TEXT("content-length: 0\r\n"));
    ADD(head, TEXT("\r\n"));
    return fits && is_one_head(buffer_text(head), direction);
}

static void add_lowered(struct field_list *list, struct text name, struct text value)
{
    field_list_add(list, name, value, NGHTTP2_NV_FLAG_NONE);
    nghttp2_nv *item = &list->items[list->count - 1];
    for (size_t i = 0; i < item->namelen; i++)
        item->name[i] = (uint8_t)ascii_lower((char)item->name[i]);
}

struct field_list field_list_read(struct text head, enum direction direction,
                                  const struct field_list *original)
{
    struct field_list list = {0};
    bool made_host = field_list_value(original, TEXT(":authority")).data &&
                     !field_list_value(original, TEXT("host")).data;
    struct text host = head_value(head, TEXT("host"));
    if (direction == DOWN)
        add_lowered(&list, TEXT(":status"),
                    text_first(text_after(head, text_find(head, ' ') + 1), STATUS_DIGITS));
    for (size_t i = 0; direction == UP && i < original->count; i++) {
        struct text name = name_of(&original->items[i]);
        bool is_host = made_host && text_equals(name, TEXT(":authority"));
        if (is_pseudo(name) && (!is_host || host.size))
            add_lowered(&list, name, is_host ? host : value_of(&original->items[i]));
    }
    bool made_length = !field_list_value(original, TEXT("content-length")).data;
    for (struct field field = {0}; head_next(head, &field);)
        if (!is_of_connection(field.name) && !(made_host && text_is(field.name, TEXT("host"))) &&
            !(made_length && text_is(field.name, TEXT("content-length")) &&
              text_equals(field.value, TEXT("0"))))
            add_lowered(&list, field.name, field.value);
    return list;
}
