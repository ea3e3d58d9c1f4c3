#include "control/daemon/redact.h"

#include "core/rules/rule.h"

#include <ctype.h>
#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

static bool holds_any(const char *name, const char *const *words, bool at_end_of_word)
{
    for (; *words; words++) {
        for (const char *at = name; (at = strstr(at, *words)); at++) {
            const char *next = at + strlen(*words);
            if (!at_end_of_word || !islower((unsigned char)next[*next == 's']))
                return true;
        }
    }
    return false;
}

static bool suggests_secret(const char *start, size_t length)
{
    static const char *const anywhere[] = {
        "token",     "secret",    "pass",     "pwd",       "credential", "sess",
        "signature", "cookie",    "authoriz", "bearer",    "jwt",        "csrf",
        "xsrf",      "authentic", "saml",     "assertion", "apikey",     "ticket",
        "accesskey", "private",   "hmac",     "keyid",     "verifier",   NULL};
    /* Too short to look for inside words: `keyword`, `author` and `design` are harmless. */
    static const char *const endings[] = {"key", "auth", "sig", "code", "sid",
                                          "otp", "pin",  "pw",  NULL};

    char written[REDACT_MAX_BYTES];
    *(char *)mempcpy(written, start, length) = '\0';
    char *decoded = strchr(written, '%') ? evhttp_uridecode(written, 0, NULL) : NULL;
    char name[2 * REDACT_MAX_BYTES];
    char *end = name;
    for (const char *at = decoded ? decoded : written; *at; at++) {
        *end++ = (char)tolower((unsigned char)*at);
        if (islower((unsigned char)at[0]) && isupper((unsigned char)at[1]))
            *end++ = '_'; /* keyId has two words */
    }
    *end = '\0';
    free(decoded);
    return holds_any(name, anywhere, false) || holds_any(name, endings, true);
}

struct output {
    char *end;
    size_t room;
    bool is_cut;
};

static void put(struct output *output, const char *text, size_t length)
{
    output->is_cut |= length > output->room;
    length = least(length, output->room);
    output->end = mempcpy(output->end, text, length);
    output->room -= length;
}

/* An encoded sign counts too, for a URL that is itself a value: next=%2Fin%3Ftoken%3Dabc. */
static size_t equals_sign_length(const char *at)
{
    if (*at == '%')
        return strncasecmp(at, "%3d", 3) == 0 ? 3 : 0;
    return *at == '=';
}

/* The length of the `user:password` that starts at `authority`, or 0. */
static size_t user_length(const char *authority)
{
    const char *sign = memrchr(authority, '@', strcspn(authority, "/?#&"));
    return sign ? (size_t)(sign - authority) : 0;
}

bool redact_target(char *target, size_t size)
{
    if (!strpbrk(target, "=%@"))
        return true;
    char original[REDACT_MAX_BYTES];
    memcpy(original, target, size);
    struct output output = {.end = target, .room = size - 1};

    const char *separators = "/;?#"; /* of parameters in the path, until the query begins */
    const char *name = original;
    for (const char *at = original; *at;) {
        size_t kept = equals_sign_length(at);
        size_t hidden = 0;
        if (kept) {
            if (suggests_secret(name, (size_t)(at - name)))
                hidden = strcspn(at + kept, separators);
        } else if (strncmp(at, "://", 3) == 0) {
            kept = 3;
            hidden = user_length(at + kept);
        }
        bool ends_name = kept || strchr(separators, *at);
        if (*at == '?' || *at == '#')
            separators = "&";

        kept = greatest(kept, 1);
        put(&output, at, kept);
        if (hidden)
            put(&output, REDACTED, strlen(REDACTED));
        at += kept + hidden;
        if (ends_name)
            name = at;
    }
    *output.end = '\0';
    return !output.is_cut;
}
