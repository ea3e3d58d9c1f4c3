/* Frames HTTP streams for a test in another language. Each is given as "up SIZE" or "down SIZE" on
 * a line, and then its bytes. The answer is a line from framing_describe. */
#include "tests/unit/support/framing.h"

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    static char stream[1 << 16];
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        size_t size = least(strtoul(line + strcspn(line, " "), NULL, 10), sizeof stream);
        char *found = framing_describe(*line == 'u' ? UP : DOWN,
                                       (struct text){stream, fread(stream, 1, size, stdin)}, size);
        puts(found);
        free(found);
    }
    return 0;
}
