#include "control/rules/js_regex.h"

#include "control/rules/spelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BEYOND_ASCII 128 /* stands for every other character */
#define NO_CHARACTER (-1)

struct translation {
    const char *at;
    FILE *out;
    const char *problem;
    int depth;
};

struct characters {
    bool holds[BEYOND_ASCII + 1];
};

static void add_class(struct characters *set, char letter)
{
    for (int code = 0; code <= BEYOND_ASCII; code++) {
        bool member = tolower(letter) == 'd'   ? isdigit(code)
                      : tolower(letter) == 's' ? isspace(code)
                                               : isalnum(code) || code == '_';
        set->holds[code] |= (member && code < BEYOND_ASCII) == !isupper(letter);
    }
}

/* Reads what follows a backslash. Returns its character, or else adds its class to `set`. */
static int read_escape(struct translation *translation, struct characters *set)
{
    static const char controls[] = "t\tn\nr\rf\fv\v";
    unsigned char letter = (unsigned char)*translation->at;
    translation->at += letter != 0;
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 0;
    if (digits && strspn(translation->at, "0123456789abcdefABCDEF") >= digits) {
        char hex[5] = "";
        memcpy(hex, translation->at, digits);
        translation->at += digits;
        return (int)strtol(hex, NULL, 16);
    }
    if (letter && strchr("dDwWsS", letter))
        add_class(set, (char)letter);
    else if (islower(letter) && strchr(controls, letter))
        return strchr(controls, letter)[1];
    else if (letter && !isalnum(letter))
        return letter;
    else if (letter == 'b' || letter == 'B')
        translation->problem = "a word boundary";
    else
        translation->problem =
            isdigit(letter) || letter == 'k' ? "a back-reference" : "that escape";
    return NO_CHARACTER;
}

static int read_character(struct translation *translation, struct characters *set)
{
    int code = (unsigned char)*translation->at++;
    if (code == '\\')
        code = read_escape(translation, set);
    if (code >= BEYOND_ASCII)
        translation->problem = "a character outside ASCII, which a path holds percent-encoded";
    return translation->problem ? NO_CHARACTER : code;
}

static void write_literal(FILE *out, int code)
{
    if (strchr(".[\\()*+?{|^$", code))
        fputc('\\', out);
    fputc(code, out);
}

/* A path holds no control character, so those are left out. In POSIX, `]` must come first, `-`
 * last, and `^` anywhere but first. */
static void write_set(struct translation *translation, const struct characters *set)
{
    bool negated = set->holds[BEYOND_ASCII];
    char members[2 * BEYOND_ASCII] = "";
    char *end = members;
    if (set->holds[']'] != negated)
        *end++ = ']';
    for (int code = ' '; code <= '~'; code++) {
        if (set->holds[code] == negated || strchr("]^-", code))
            continue;
        *end++ = (char)code;
        int last = code;
        while (isalnum(last) && isalnum(last + 1) && set->holds[last + 1] != negated)
            last++;
        if (last > code || code == '\\')
            end += snprintf(end, 3, last > code ? "-%c" : "%c", last);
        code = last;
    }
    if (set->holds['^'] != negated)
        *end++ = '^';
    if (set->holds['-'] != negated)
        *end++ = '-';

    if (!*members && !negated)
        translation->problem = "a set of characters that no path holds";
    else if (!*members)
        fputc('.', translation->out);
    else if (!negated && !members[1])
        write_literal(translation->out, *members);
    else
        fprintf(translation->out, "[%s%s]", negated ? "^" : "",
                !negated && *members == '^' ? "-^" : members);
}

static void translate_bracket(struct translation *translation)
{
    struct characters set = {0};
    bool negated = *translation->at == '^';
    translation->at += negated;
    while (!translation->problem && *translation->at && *translation->at != ']') {
        int low = read_character(translation, &set);
        int high = low;
        const char *at = translation->at;
        if (low != NO_CHARACTER && *at == '-' && at[1] && at[1] != ']') {
            translation->at++;
            high = read_character(translation, &set);
            set.holds['-'] |= high == NO_CHARACTER; /* as in [a-\d] */
            high = high == NO_CHARACTER ? low : high;
        }
        if (high < low)
            translation->problem = "a range that goes from high to low";
        for (int code = low; code != NO_CHARACTER && code <= high; code++)
            set.holds[code] = true;
    }
    if (!translation->problem && !*translation->at)
        translation->problem = "a [ that is never closed";
    if (translation->problem)
        return;
    translation->at++;
    for (int code = 0; code <= BEYOND_ASCII; code++)
        set.holds[code] ^= negated;
    write_set(translation, &set);
}

static void translate_group(struct translation *translation)
{
    const char *at = translation->at;
    if (!strncmp(at, "?:", 2))
        translation->at += 2;
    else if (!strncmp(at, "?<", 2) && !strchr("=!", at[2]) && strchr(at, '>'))
        translation->at = strchr(at, '>') + 1;
    else if (*at == '?')
        translation->problem = "a look-ahead, a look-behind or a flag";
    translation->depth++;
    fputc('(', translation->out);
}

/* The length of the repetition that starts there, or 0. */
static size_t repetition_size(const char *at)
{
    if (*at != '{')
        return strchr("*+?", *at) != NULL;
    size_t size = 1 + strspn(at + 1, "0123456789");
    if (size > 1 && at[size] == ',')
        size += 1 + strspn(at + size + 1, "0123456789");
    return size > 1 && at[size] == '}' ? size + 1 : 0;
}

static void translate_item(struct translation *translation)
{
    char character = *translation->at;
    size_t size = repetition_size(translation->at);
    if (size) {
        fwrite(translation->at, 1, size, translation->out);
        /* Whether a path matches does not depend on laziness. */
        translation->at += size + (translation->at[size] == '?');
    } else if (character == '[' || character == '(') {
        translation->at++;
        (character == '[' ? translate_bracket : translate_group)(translation);
    } else if (strchr(".|^$)", character)) {
        fputc(*translation->at++, translation->out);
        if (character == ')' && !translation->depth--)
            translation->problem = "a ) that closes nothing";
    } else {
        struct characters set = {0};
        int code = read_character(translation, &set);
        if (code != NO_CHARACTER)
            set.holds[code] = true;
        if (!translation->problem)
            write_set(translation, &set);
    }
}

const char *js_regex_translate(const char *pattern, char **posix)
{
    struct writer text;
    struct translation translation = {.at = pattern, .out = writer_open(&text)};
    while (!translation.problem && *translation.at)
        translate_item(&translation);
    *posix = writer_close(&text);
    if (translation.problem) {
        free(*posix);
        *posix = NULL;
    }
    return translation.problem;
}
