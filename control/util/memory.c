#include "control/util/memory.h"

#include <stdio.h>
#include <stdlib.h>

void *must(void *memory)
{
    if (!memory) {
        (void)fputs("snag: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size));
}

void memory_give(void *memory, size_t size)
{
    (void)size;
    free(memory);
}
