/* Any file is safe to read as a program, and gives texts that end. */
#include "core/rules/rule.h"
#include "core/shared/executable.h"

#include <stdlib.h>
#include <string.h>

static const uint8_t *content;
static size_t content_size;

static ssize_t read_content(int fd, void *buffer, size_t size, off64_t offset)
{
    (void)fd;
    if (offset < 0)
        return -1;
    size_t start = least((uint64_t)offset, content_size);
    size = least(size, content_size - start);
    memcpy(buffer, content + start, size);
    return (ssize_t)size;
}

#define ENDS(text) memchr(text, '\0', sizeof(text))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    content = data;
    content_size = size;
    struct executable file = executable_read("/bin/program", 0, read_content);
    if (!ENDS(file.interpreter) || !ENDS(file.argument) || !ENDS(file.machine))
        abort();
    return 0;
}
