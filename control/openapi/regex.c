#include "control/openapi/regex.h"

#include "control/util/memory.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define CACHE_PLACES 1024
#define MATCH_STEPS_MAX 100000
#define AS_JAVASCRIPT                                                                              \
    (PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |                 \
     PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C)

static const pcre2_code *compiled(const char *pattern)
{
    static struct {
        char *pattern;
        pcre2_code *code;
    } cache[CACHE_PLACES];
    __auto_type place = &cache[choice_hash(0, pattern, strlen(pattern)) % CACHE_PLACES];
    if (place->pattern && strcmp(place->pattern, pattern) == 0)
        return place->code;
    free(place->pattern);
    pcre2_code_free(place->code);
    int error;
    size_t offset;
    place->pattern = must(strdup(pattern));
    return place->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, AS_JAVASCRIPT,
                                       &error, &offset, NULL);
}

enum regex_result regex_search(const char *pattern, struct text text)
{
    static pcre2_match_data *match;
    static pcre2_match_context *context;
    if (!match) {
        match = must(pcre2_match_data_create(1, NULL));
        context = must(pcre2_match_context_create(NULL));
        pcre2_set_match_limit(context, MATCH_STEPS_MAX);
    }
    const pcre2_code *code = compiled(pattern);
    if (!code)
        return REGEX_UNSURE;
    int result = pcre2_match(code, (PCRE2_SPTR)text.data, text.size, 0, 0, match, context);
    return result >= 0                     ? REGEX_MATCHES
           : result == PCRE2_ERROR_NOMATCH ? REGEX_MISSES
                                           : REGEX_UNSURE;
}

bool regex_matches(const char *pattern, const char *text)
{
    return regex_search(pattern, (struct text){text, strlen(text)}) == REGEX_MATCHES;
}
