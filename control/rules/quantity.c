#include "control/rules/quantity.h"

#include "control/rules/error.h"
#include "control/rules/keys.h"
#include "control/rules/spelling.h"
#include "control/util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define DIGITS_MAX 22 /* with the largest unit, this still fits 128 bits */
#define MINUTE_NS (60 * NS_PER_S)

typedef unsigned __int128 wide;

struct scale {
    const char *names; /* with a space after each; the first is canonical */
    uint64_t factor;
};

static const struct scale durations[] = {
    {"d day days ", 1440 * MINUTE_NS},
    {"h hr hour hours ", 60 * MINUTE_NS},
    {"m min mins minute minutes ", MINUTE_NS},
    {"s sec secs second seconds ", NS_PER_S},
    {"ms msec millisecond milliseconds ", NS_PER_MS},
    {"us usec \u00b5s \u03bcs ", 1000},
    {"ns ", 1},
    {NULL, 0},
};

static const struct scale sizes[] = {
    {"TiB ", 1ULL << 40}, {"TB ", 1000000000000},
    {"GiB ", 1ULL << 30}, {"GB ", 1000000000},
    {"MiB ", 1ULL << 20}, {"MB ", 1000000},
    {"KiB ", 1ULL << 10}, {"kB ", 1000},
    {"B byte bytes ", 1}, {NULL, 0},
};

static const struct scale bit_rates[] = {
    {"Gbit/s Gbps ", 1000000000},
    {"Mbit/s Mbps ", 1000000},
    {"kbit/s kbps ", 1000},
    {"bit/s bps ", 1},
    {NULL, 0},
};

static const char *const hints[] = {
    [MEASURE_COUNT] = "expected a whole number",
    [MEASURE_DURATION] = "expected a duration, such as 500us, 250ms, 1.5s, 2m or 1h",
    [MEASURE_SIZE] = "expected a size, such as 100B, 4kB, 4KiB or 1MB",
    [MEASURE_RATE] = "expected a rate, such as 100kB/s or 8Mbit/s",
};
static const char negative[] = "must not be negative";
static const char comma[] = "a comma in a number is ambiguous; write 1.5 or 1500";
static const char too_large[] = "is too large";

/* 0 if there is no such unit. */
static uint64_t factor_of(const struct scale *scale, const char *unit, size_t size)
{
    for (; scale->names; scale++)
        for (const char *name = scale->names; *name; name = strchr(name, ' ') + 1)
            if (strcspn(name, " ") == size && !strncasecmp(name, unit, size))
                return scale->factor;
    return 0;
}

/* A number and its unit: `digits / divisor` of `unit`. */
struct term {
    wide digits;
    wide divisor;
    const char *unit;
    size_t unit_size;
};

static const char *read_term(enum measure measure, const char **text, struct term *term)
{
    const char *at = *text + (**text == '+');
    if (*at == '-')
        return negative;
    *term = (struct term){.divisor = 1};
    int count = 0;
    for (bool fraction = false; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
            continue;
        }
        if (++count > DIGITS_MAX)
            return "has too many digits";
        term->digits = term->digits * 10 + (unsigned)(*at - '0');
        term->divisor *= fraction ? 10 : 1;
    }
    if (*at == ',' && isdigit((unsigned char)at[1]))
        return comma;
    if (!count)
        return hints[measure];
    term->unit = at + strspn(at, BLANKS);
    term->unit_size = strcspn(term->unit, BLANKS DIGITS);
    at = term->unit + term->unit_size;
    *text = at + strspn(at, BLANKS);
    return NULL;
}

static const char *rate_factor(const struct term *term, uint64_t *factor)
{
    const char *unit = term->unit;
    size_t size = term->unit_size;
    bool bytes_per_s = size > 2 && !strncasecmp(unit + size - 2, "/s", 2);
    if (size > 2 && unit[size - 3] == (bytes_per_s ? 'b' : 'B'))
        return "could be bits or bytes; write kB/s and MB/s, or kbit/s and Mbit/s";
    *factor = factor_of(bit_rates, unit, size);
    if (!*factor && bytes_per_s)
        *factor = 8 * factor_of(sizes, unit, size - 2);
    return NULL;
}

static const char *term_amount(enum measure measure, const struct term *term, wide *amount)
{
    uint64_t factor = 0;
    const char *problem = NULL;
    if (measure == MEASURE_RATE)
        problem = rate_factor(term, &factor);
    else if (!term->unit_size && measure == MEASURE_DURATION && term->digits)
        problem = "a bare number is ambiguous; add a unit, such as ms or s";
    else if (!term->unit_size)
        factor = term->divisor == 1 || measure == MEASURE_DURATION; /* 1.000 may be a thousand */
    else if (measure != MEASURE_COUNT)
        factor =
            factor_of(measure == MEASURE_SIZE ? sizes : durations, term->unit, term->unit_size);
    if (problem || !factor)
        return problem ? problem : hints[measure];

    wide scaled = term->digits * factor;
    if (measure == MEASURE_SIZE && scaled % term->divisor)
        return "is not a whole number of bytes";
    *amount += (scaled + term->divisor / 2) / term->divisor;
    return *amount > UINT64_MAX ? too_large : NULL;
}

const char *quantity_read(enum measure measure, const char *text, uint64_t *amount)
{
    wide sum = 0;
    text += strspn(text, BLANKS);
    do { /* a duration may have several terms: 1m30s */
        struct term term;
        const char *problem = read_term(measure, &text, &term);
        if (!problem)
            problem = term_amount(measure, &term, &sum);
        if (problem)
            return problem;
        if (*text && (measure != MEASURE_DURATION || !term.unit_size))
            return hints[measure];
    } while (*text);
    *amount = (uint64_t)sum;
    return NULL;
}

const char *threshold_read(const char *text, struct threshold *threshold)
{
    struct term term;
    const char *rest = text + strspn(text, BLANKS);
    const char *problem = read_term(MEASURE_SIZE, &rest, &term);
    if (problem && problem != hints[MEASURE_SIZE])
        return problem;
    bool is_size = !problem && factor_of(sizes, term.unit, term.unit_size);
    bool is_duration = !problem && factor_of(durations, term.unit, term.unit_size) &&
                       !(term.unit_size == 1 && *term.unit == 'M'); /* megabytes, or minutes? */
    if (!is_size && !is_duration)
        return "needs the unit of a size or a duration, such as 0B, 1kB, 1MB, 0s or 300ms";
    threshold->kind = is_size ? THRESHOLD_BYTES : THRESHOLD_NS;
    problem = quantity_read(is_size ? MEASURE_SIZE : MEASURE_DURATION, text, &threshold->value);
    if (!problem && threshold->value > (is_size ? SIZE_MAX_BYTES : DURATION_MAX_NS))
        return too_large;
    return problem;
}

const char *probability_read(const char *text, double *probability)
{
    text += strspn(text, BLANKS);
    char *end;
    double number = strtod(text, &end);
    if (*end == ',')
        return comma;
    bool decimal = end > text && (size_t)(end - text) <= strspn(text, DIGITS ".eE+-");
    end += strspn(end, BLANKS);
    if (*end == '%') {
        number /= 100;
        end += 1 + strspn(end + 1, BLANKS);
    }
    if (!decimal || *end || *text == '-' || number > 1)
        return "expected a probability from 0 to 1, or from 0% to 100%";

    /* At 12 digits, 0.07 and 7% are one number, and it survives printing. */
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.12g", number < 1e-100 ? 0 : number);
    *probability = strtod(rounded, NULL);
    return NULL;
}

char *probability_format(double probability)
{
    return text_printf("%.12g%%", probability * 100);
}

/* In the first unit that gives a whole number or, with `decimals`, at most three of them. */
static char *format_scaled(const struct scale *scale, uint64_t amount, bool decimals,
                           const char *suffix)
{
    for (;; scale++) {
        uint64_t rest = amount % scale->factor;
        bool fractions = decimals && scale->factor <= NS_PER_S && amount > scale->factor;
        bool fits = amount && (fractions ? rest * 1000 % scale->factor == 0 : !rest);
        if (!fits && scale->factor > 1)
            continue;
        char fraction[16] = "";
        if (rest)
            snprintf(fraction, sizeof fraction, "%.3g", (double)rest / (double)scale->factor);
        return text_printf("%" PRIu64 "%s%.*s%s", amount / scale->factor, fraction + 1,
                           (int)strcspn(scale->names, " "), scale->names, suffix);
    }
}

static char *format_size(uint64_t size_bytes, const char *suffix)
{
    /* 128kB is also 125KiB: a round decimal number was most likely typed as one. */
    const struct scale *scale = sizes;
    if (size_bytes % 1000 == 0)
        while (scale->factor > 1 && (scale->factor % 1000 || size_bytes % scale->factor))
            scale++;
    return format_scaled(scale, size_bytes, false, suffix);
}

char *quantity_format(enum measure measure, uint64_t amount)
{
    switch (measure) {
    case MEASURE_DURATION:
        return amount ? format_scaled(durations + 1, amount, true, "") : text_printf("0s");
    case MEASURE_SIZE:
        return format_size(amount, "");
    case MEASURE_RATE:
        return amount % 8 ? format_scaled(bit_rates, amount, false, "")
                          : format_size(amount / 8, "/s");
    default:
        return text_printf("%" PRIu64, amount);
    }
}

char *rules_format_duration(uint64_t duration_ns)
{
    return quantity_format(MEASURE_DURATION, duration_ns);
}

char *rules_format_size(uint64_t size_bytes)
{
    return quantity_format(MEASURE_SIZE, size_bytes);
}

static bool accept_option(const char *name, const char *text, const char *problem,
                          struct rules_error *error)
{
    error_begin(error, NULL);
    error_at_key(error, name);
    return !problem || REFUSE(error, "%s '%.60s': %s", name, text, problem);
}

bool rules_parse_duration(const char *name, const char *text, uint64_t *duration_ns,
                          struct rules_error *error)
{
    const char *problem = quantity_read(MEASURE_DURATION, text, duration_ns);
    if (!problem && *duration_ns > DURATION_MAX_NS)
        problem = "must be at most 8760h";
    return accept_option(name, text, problem, error);
}

bool rules_parse_size(const char *name, const char *text, uint64_t *size_bytes,
                      struct rules_error *error)
{
    const char *problem = quantity_read(MEASURE_SIZE, text, size_bytes);
    if (!problem && *size_bytes > SIZE_MAX_BYTES)
        problem = too_large;
    return accept_option(name, text, problem, error);
}

bool rules_parse_probability(const char *name, const char *text, double *probability,
                             struct rules_error *error)
{
    return accept_option(name, text, probability_read(text, probability), error);
}
