#include "control/hunt/route.h"

#include "control/hunt/scrub.h"
#include "control/util/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEXADECIMAL_ID_MIN_LENGTH 8
#define TOKEN_MIN_LENGTH 16

char *route_path(const struct event *request)
{
    const char *path = request->target;
    const char *authority = *path == '/' ? NULL : strstr(path, "://");
    if (authority)
        path = authority + 3 + strcspn(authority + 3, "/?");
    return must(strndup(path, strcspn(path, "?#")));
}

static bool is_id(const char *segment)
{
    size_t length = strlen(segment);
    return (length && strspn(segment, DIGITS) == length) ||
           (length >= HEXADECIMAL_ID_MIN_LENGTH &&
            strspn(segment, DIGITS "abcdefABCDEF-") == length) ||
           (length >= TOKEN_MIN_LENGTH && strpbrk(segment, DIGITS));
}

static void write_segment(FILE *out, const char *segment)
{
    for (; *segment; segment++)
        fputc(isgraph((unsigned char)*segment) && !strchr("*[]\\,", *segment) ? *segment : '?',
              out);
}

char *route_glob(const struct event *request, const json_t *secrets)
{
    char *path = route_path(request);
    bool was_cut =
        strlen(request->target) == sizeof request->target - 1 && !strchr(request->target, '?');
    char *glob;
    size_t size;
    FILE *out = must(open_memstream(&glob, &size));
    for (char *rest = path; rest;) {
        bool secret_ahead = scrub_finds_secret(secrets, rest);
        const char *segment = strsep(&rest, "/");
        /* The last segment in which a secret begins takes all that follows with it. */
        if (secret_ahead && !(rest && scrub_finds_secret(secrets, rest)))
            rest = NULL, segment = NULL;
        if (!segment || is_id(segment) || scrub_finds_secret(secrets, segment) ||
            (was_cut && !rest))
            fputc('*', out);
        else
            write_segment(out, segment);
        if (rest)
            fputc('/', out);
    }
    if (!ftell(out))
        fputc('*', out);
    fclose(out);
    free(path);
    return must(glob);
}
