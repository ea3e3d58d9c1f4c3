#include "control/util/text.h"

#include "control/util/memory.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

char *text_vprintf(const char *format, va_list arguments)
{
    char *text = NULL;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vprintf(format, arguments);
    va_end(arguments);
    return text;
}

static bool is_harmless(wchar_t code)
{
    bool controls = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !controls && !reorders && code <= 0x10ffff;
}

char *text_printable(const char *text)
{
    static _Atomic locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);

    size_t left = strlen(text);
    char *printable = allocate(4 * left + 1, 1);
    for (char *end = printable; left;) {
        wchar_t code = 0;
        size_t length = mbrtowc(&code, text, left, &(mbstate_t){0});
        if (length <= left && is_harmless(code)) {
            end = mempcpy(end, text, length);
        } else {
            end += snprintf(end, sizeof "\\xHH", "\\x%02x", (unsigned char)*text);
            length = 1;
        }
        text += length;
        left -= length;
    }
    uselocale(previous);
    return printable;
}

bool text_to_number(const char *text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && errno == 0;
}
