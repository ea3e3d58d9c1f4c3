#include "control/util/iso_time.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#define US_PER_S 1000000

/* strptime takes numbers that are short or have blanks in front, and ISO 8601 has none. */
static const char *read_part(const char *text, const char *shape, const char *format,
                             struct tm *parts)
{
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '0' ? !isdigit((unsigned char)text[i]) : text[i] != shape[i])
            return NULL;
    const char *end = strptime(text, format, parts);
    return end == text + strlen(shape) ? end : NULL;
}

static const char *read_time_of_day(const char *text, struct tm *parts, int64_t *fraction_us)
{
    const char *end = read_part(text, "00:00:00", "%T", parts);
    if (!end)
        return read_part(text, "00:00", "%R", parts);
    if ((*end == '.' || *end == ',') && isdigit((unsigned char)end[1]))
        for (int64_t worth_us = US_PER_S / 10; isdigit((unsigned char)*++end); worth_us /= 10)
            *fraction_us += (*end - '0') * worth_us;
    return end;
}

bool iso_time_read(const char *text, int64_t *unix_us, bool *has_zone)
{
    struct tm parts = {0};
    struct tm zone = {0};
    int64_t fraction_us = 0;
    const char *rest = read_part(text, "0000-00-00", "%F", &parts);
    if (rest && *rest && strchr("Tt ", *rest))
        rest = read_time_of_day(rest + 1, &parts, &fraction_us);
    *has_zone = rest && *rest;
    if (*has_zone)
        rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);
    int day = parts.tm_mday;
    parts.tm_sec -= parts.tm_sec > 59 ? parts.tm_sec - 59 : 0; /* Unix time has no leap second */
    *unix_us = (timegm(&parts) - zone.tm_gmtoff) * US_PER_S + fraction_us;
    return rest && !*rest && parts.tm_mday == day;
}
