#include "control/daemon/failure.h"

#include <stdarg.h>

bool daemon_fail(struct daemon_error *error, enum daemon_failure kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->kind = kind;
    return false;
}
