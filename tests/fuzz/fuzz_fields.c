/* The fields of an HTTP/2 head that is fit to be written as HTTP/1.1 all come back from that. */
#include "control/relay/http2/fields.h"
#include "control/util/file.h"

#include <stdlib.h>

static struct text take(struct text *rest)
{
    struct text taken = text_first(*rest, text_find(*rest, '|'));
    *rest = text_after(*rest, taken.size + 1);
    return taken;
}

static bool is_plain(const nghttp2_nv *item)
{
    struct text name = {(char *)item->name, item->namelen};
    return name.size && *name.data != ':' && !text_is(name, TEXT("cookie")) &&
           !text_is(name, TEXT("host")) && !text_is(name, TEXT("content-length"));
}

static const nghttp2_nv *next_plain(const struct field_list *list, size_t *index)
{
    while (*index < list->count && !is_plain(&list->items[*index]))
        ++*index;
    return *index < list->count ? &list->items[(*index)++] : NULL;
}

static void compare(const struct field_list *sent, const struct field_list *got)
{
    size_t sent_at = 0;
    size_t got_at = 0;
    for (const nghttp2_nv *one; (one = next_plain(sent, &sent_at));) {
        const nghttp2_nv *other = next_plain(got, &got_at);
        if (!other || one->namelen != other->namelen ||
            memcmp(one->name, other->name, one->namelen) != 0 ||
            !text_equals(text_trim((struct text){(char *)one->value, one->valuelen}),
                         (struct text){(char *)other->value, other->valuelen}))
            abort();
    }
    if (next_plain(got, &got_at))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct field_list sent = {0};
    for (struct text rest = {(const char *)data, size}; rest.size;) {
        struct text name = take(&rest);
        field_list_add(&sent, name, take(&rest), 0);
    }
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        struct buffer head = HEAP_BUFFER;
        if (field_list_write(&sent, direction, size % 2, &head)) {
            struct field_list got = field_list_read(buffer_text(&head), direction, &sent);
            compare(&sent, &got);
            field_list_clear(&got);
        }
        buffer_clear(&head);
    }
    field_list_clear(&sent);
    return 0;
}
