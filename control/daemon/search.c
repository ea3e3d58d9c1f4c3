#include "control/daemon/search.h"

#include <ctype.h>
#include <string.h>

static bool is_inside_number(const char *text, const char *at)
{
    return at > text && isdigit((unsigned char)at[-1]) && isdigit((unsigned char)*at);
}

static bool has_word(const char *text, const char *word)
{
    const char *at = text;
    char *pieces = strdupa(word);
    for (char *rest = pieces; rest;) {
        const char *piece = strsep(&rest, "*");
        size_t size = strlen(piece);
        while ((at = strcasestr(at, piece)) && size &&
               ((piece == pieces && is_inside_number(text, at)) ||
                (!rest && is_inside_number(text, at + size))))
            at++;
        if (!at)
            return false;
        at += size;
    }
    return true;
}

bool search_finds(const char *search, const char *const texts[], size_t count)
{
    bool finds = true;
    for (char *rest = strndupa(search, SEARCH_MAX_BYTES); finds && rest;) {
        const char *word = strsep(&rest, " \t");
        finds = !*word;
        for (size_t i = 0; !finds && i < count; i++)
            finds = texts[i] && has_word(texts[i], word);
    }
    return finds;
}
