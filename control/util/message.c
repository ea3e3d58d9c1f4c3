#include "control/util/message.h"

#include "control/util/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void message(const char *format, ...)
{
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);

    char *printable = text_printable(text);
    (void)fprintf(stderr, "snag: %s\n", printable);
    free(printable);
    free(text);
    errno = saved_errno;
}
