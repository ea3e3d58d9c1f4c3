#include "core/base/glob.h"

#include <string.h>

static unsigned char fold(char character, enum glob_case letters)
{
    bool upper = character >= 'A' && character <= 'Z';
    return (unsigned char)(letters == GLOB_ANY_CASE && upper ? character + ('a' - 'A') : character);
}

/* `members` follows a `[`. Returns the `]` that closes the class, or NULL if the `[` is plain. */
static const char *class_end(const char *members)
{
    if (*members == '!' || *members == '^')
        members++;
    return *members ? strchr(members + 1, ']') : NULL;
}

static bool class_holds(const char *member, const char *end, unsigned char wanted,
                        enum glob_case letters)
{
    bool negated = *member == '!' || *member == '^';
    for (member += negated; member < end; member++) {
        unsigned char low = fold(*member, letters);
        if (member + 2 < end && member[1] == '-')
            member += 2;
        if (low <= wanted && wanted <= fold(*member, letters))
            return !negated;
    }
    return negated;
}

/* The rest of the pattern if its first item matches the character, or NULL. */
static const char *match_item(const char *pattern, char character, enum glob_case letters)
{
    unsigned char wanted = fold(character, letters);
    if (*pattern == '?')
        return pattern + 1;
    const char *end = *pattern == '[' ? class_end(pattern + 1) : NULL;
    if (end)
        return class_holds(pattern + 1, end, wanted, letters) ? end + 1 : NULL;
    if (*pattern == '\\' && pattern[1])
        pattern++;
    return *pattern && fold(*pattern, letters) == wanted ? pattern + 1 : NULL;
}

bool glob_match(const char *pattern, const char *text, size_t size, enum glob_case letters)
{
    /* Only the last star ever needs to give way, since a star matches anything. */
    const char *after_star = NULL;
    size_t star_end = 0;
    size_t at = 0;
    while (at < size) {
        if (*pattern == '*') {
            after_star = ++pattern;
            if (!*pattern)
                return true;
            star_end = at;
            continue;
        }
        pattern = match_item(pattern, text[at++], letters);
        if (pattern)
            continue;
        if (!after_star)
            return false;
        pattern = after_star;
        at = ++star_end;
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool glob_may_match_more(const char *pattern, const char *text, size_t size, enum glob_case letters)
{
    for (size_t at = 0; pattern && *pattern != '*' && at < size; at++)
        pattern = match_item(pattern, text[at], letters);
    return pattern && *pattern;
}
