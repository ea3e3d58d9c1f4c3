#include "control/openapi/invent.h"

#include "control/openapi/formats.h"
#include "control/openapi/regex.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/tree.h"

#include <math.h>
#include <stdlib.h>

#define SAFE_INTEGER (0x1p53L - 1) /* the largest that JavaScript holds exactly */
#define STRING_MAX_LENGTH 16384
/* Servers may refuse a long head, whatever the schema says. */
#define LONG_IN_HEAD 100
#define LONG_IN_BODY 2000
#define PATTERN_TRIES 16

struct span_of_counts invent_counts(const json_t *parts, const char *low, const char *high)
{
    struct span_of_counts span = {0, UINT32_MAX};
    FOR_ITEMS (part, parts) {
        const json_t *most = json_object_get(part, high);
        span.low = (size_t)fmin(
            fmax((double)span.low, json_number_value(json_object_get(part, low))), UINT32_MAX);
        if (most)
            span.high = (size_t)fmax(fmin((double)span.high, json_number_value(most)), 0);
    }
    return span;
}

/* The bound as one that a value may reach, on a grid of that step, which may be 0. */
static long double reachable(struct bound bound, int sign, long double step)
{
    if (!step)
        return bound.is_exclusive ? nextafter((double)bound.value, sign * (double)INFINITY)
                                  : bound.value;
    long double steps = sign * bound.value / step;
    return sign * step * (bound.is_exclusive ? floorl(steps) + 1 : ceill(steps));
}

json_t *invent_number(struct inventor *inventor, const json_t *parts, bool is_integer)
{
    struct dice *dice = inventor->dice;
    struct bound bounds[] = {{-INFINITY, false}, {INFINITY, false}};
    long double step = is_integer;
    FOR_ITEMS (part, parts) {
        schema_narrow(part, &bounds[0], &bounds[1]);
        double own = json_number_value(json_object_get(part, "multipleOf"));
        if (own > 0 && (!is_integer || own == floor(own)))
            step = step && fmodl(step, own) != 0 ? step * own : step ?: own;
    }
    long double low = reachable(bounds[0], 1, step);
    long double high = reachable(bounds[1], -1, step);
    low = isinf(low) ? fminl(-SAFE_INTEGER, high) : low;
    high = isinf(high) ? fmaxl(SAFE_INTEGER, low) : high;
    long double base = low > 0 ? low : high < 100 ? fmaxl(low, high - 100) : 0;
    long double ordinary =
        base + fminl(high - base, 100) * (long double)dice_below(dice, 401) / 400;
    long double edges[] = {low, low, high, high, low + 1,     high - 1, 0,
                           1,   -1,  0.5,  1e-7, 0x1p31L - 1, 0x1p31L,  1e15};
    long double number = inventor->is_plain     ? 1
                         : dice_one_in(dice, 2) ? ordinary
                                                : DICE_PICK(dice, edges);
    if (number < low || number > high)
        number = ordinary;
    if (step)
        number = fminl(fmaxl(roundl(number / step) * step, low), high);
    if (number == floorl(number) && number >= -0x1p63L && number < 0x1p63L)
        return json_integer((json_int_t)number);
    char text[40];
    snprintf(text, sizeof text, step || number == ordinary ? "%.12Lg" : "%.17Lg", number);
    return json_real(strtod(text, NULL));
}

static json_t *from_pattern(struct inventor *inventor, const char *pattern,
                            struct span_of_counts span, size_t wanted)
{
    struct dice *dice = inventor->dice;
    for (int try = 0; try < PATTERN_TRIES; try++) {
        size_t repeats = try < 4 && wanted ? wanted - least(wanted - 1, (size_t)try)
                         : try % 2         ? dice_below(dice, least(span.high, span.low + 8) + 1)
                                           : 0;
        bool is_tame =
            inventor->is_plain || inventor->medium != MEDIUM_JSON ? try < 4 : dice_one_in(dice, 2);
        char *text = regex_example(pattern, dice, (struct regex_taste){(unsigned)repeats, is_tame});
        size_t size = strlen(text);
        size_t length = schema_length(text, size);
        size_t padding = strchr(pattern, '$') || try < PATTERN_TRIES / 2
                             ? 0
                             : span.low - least(span.low, length);
        text = must(realloc(text, size + padding + 1));
        memset(text + size, 'a', padding);
        text[size + padding] = '\0';
        inventor->effort += 1 + size / 64;
        if (length + padding >= span.low && length <= least(span.high, STRING_MAX_LENGTH) &&
            regex_matches(pattern, text))
            return tree_take_text(text);
        free(text);
    }
    return NULL;
}

/* That many code points, which go round `sample`. */
static json_t *filled(const char *sample, size_t length)
{
    struct buffer text = HEAP_BUFFER;
    for (const char *at = sample; length; at = at[1] ? at + 1 : sample) {
        buffer_add(&text, (struct text){at, 1});
        length -= (at[1] & 0xc0) != 0x80;
    }
    json_t *string = json_stringn(text.data ?: "", text.size);
    buffer_clear(&text);
    return string;
}

json_t *invent_string(struct inventor *inventor, const json_t *parts)
{
    static const char *const tame[] = {"sample", "alpha", "Bravo", "x7",  "a-b_c.d",
                                       "0",      "123",   "null",  "true"};
    static const char *const wild[] = {
        "two words", "'\"<&>%+=?#;,", "100%",   "a/b\\c", "{x}$1", " padded ", "one\ntwo",
        "é",         "naïve café",    "日本語", "שלום",   "😀",     "a😀é"};
    struct dice *dice = inventor->dice;
    struct span_of_counts span = invent_counts(parts, "minLength", "maxLength");
    span.low =
        greatest(span.low, inventor->medium != MEDIUM_JSON && span.high && !dice_one_in(dice, 16));
    if (span.low > least(span.high, STRING_MAX_LENGTH))
        return NULL;
    size_t longest = inventor->medium == MEDIUM_JSON ? LONG_IN_BODY : LONG_IN_HEAD;
    size_t edges[] = {span.low, span.high <= longest
                                    ? span.high
                                    : greatest(span.low, longest / 8 << dice_below(dice, 4))};
    bool is_edgy = !inventor->is_plain && dice_one_in(dice, 3);
    size_t length = DICE_PICK(dice, edges);

    const char *pattern = NULL;
    uint64_t count = 0;
    FOR_ITEMS (part, parts) {
        const struct format *format = format_find(tree_text(part, "format"));
        if (format && dice_one_in(dice, ++count))
            pattern = format->makes;
        if (*tree_text(part, "pattern") && dice_one_in(dice, ++count))
            pattern = tree_text(part, "pattern");
    }
    if (pattern)
        return from_pattern(inventor, pattern, span,
                            is_edgy        ? length
                            : span.low > 8 ? span.low
                                           : 0);

    const char *sample = inventor->is_plain ? *tame
                         : inventor->medium == MEDIUM_HEADER || dice_one_in(dice, 2)
                             ? DICE_PICK(dice, tame)
                             : DICE_PICK(dice, wild);
    if (!is_edgy)
        length = least(greatest(schema_length(sample, strlen(sample)), span.low), span.high);
    inventor->effort += length / 64;
    return filled(sample, length);
}
