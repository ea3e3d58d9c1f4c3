/* Any bytes are safe to read as a ClientHello, and more of them never change an outcome. */
#include "control/util/file.h"
#include "core/protocols/hello.h"

#include <stdlib.h>

static bool lies_in(struct text part, const struct buffer *whole)
{
    return !part.size ||
           (part.data >= whole->data && part.data + part.size <= whole->data + whole->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text bytes = {(const char *)data, size};
    struct buffer message = HEAP_BUFFER;
    struct hello start;
    struct hello whole;
    opener_of(UP, bytes);
    opener_of(DOWN, bytes);
    enum hello_outcome early = hello_read(&start, text_first(bytes, size * 3 / 4), &message);
    enum hello_outcome outcome = hello_read(&whole, bytes, &message);
    if (!memchr(whole.name, '\0', sizeof whole.name) || !lies_in(whole.ciphers, &message) ||
        !lies_in(whole.groups, &message) || !lies_in(whole.protocols, &message) ||
        (early != HELLO_PARTIAL && (early != outcome || strcmp(start.name, whole.name) != 0)))
        abort();
    buffer_clear(&message);
    return 0;
}
