/* Text from users or the wire, made safe to show. Each result is the caller's to free. */
#ifndef SNAG_CONTROL_UTIL_TEXT_H
#define SNAG_CONTROL_UTIL_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

char *text_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *text_vprintf(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* One line of valid UTF-8, fit for a terminal or a JSON string. Control characters (line breaks
 * too), marks that reorder text, and bytes that are not UTF-8 are written as \xHH. */
char *text_printable(const char *text) __attribute__((returns_nonnull));

/* Reads decimal digits. False if there is anything else, or if they do not fit. */
bool text_to_number(const char *text, uint64_t *number);

#endif
