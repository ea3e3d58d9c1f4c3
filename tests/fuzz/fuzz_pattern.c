/* Any pattern gives an example, in a bounded time. */
#include "control/openapi/regex.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *pattern = strndup((const char *)data, size);
    struct regex_taste taste = {(unsigned)size % 5, size % 2};
    char *example = regex_example(pattern, &(struct dice){size, 0}, taste);
    regex_matches(pattern, example);
    free(example);
    free(pattern);
    return 0;
}
