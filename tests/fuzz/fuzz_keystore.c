/* Any file is safe to read as a trust store, and a copy with one more entry is read again. */
#include "control/tls/authority.h"
#include "control/tls/keystore.h"
#include "control/util/file.h"

#include <stdlib.h>

#define PASSWORD "changeit"
#define JKS_HEAD_BYTES 12

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct authority authority;
    if (!authority.key)
        authority_make(&authority);
    if (size < JKS_HEAD_BYTES)
        return 0;
    /* This gives the input a right digest, without which no entry is looked at. */
    struct buffer file = HEAP_BUFFER;
    buffer_add(&file, (struct text){(const char *)data, size});
    memcpy(file.data, "\xfe\xed\xfe\xed\0\0\0\2", 8);
    keystore_finish(&file, authority.certificate, PASSWORD);

    struct buffer store = HEAP_BUFFER;
    struct anchors first;
    struct anchors second;
    if (keystore_read(buffer_text(&file), PASSWORD, &first, &store)) {
        keystore_finish(&store, authority.certificate, PASSWORD);
        if (!keystore_read(buffer_text(&store), PASSWORD, &second, &file) ||
            second.count != first.count + 1)
            abort();
        anchors_free(&first);
        anchors_free(&second);
    }
    buffer_clear(&store);
    buffer_clear(&file);
    return 0;
}
