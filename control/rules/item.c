#include "control/rules/item.h"

#include "control/rules/error.h"
#include "control/rules/pattern.h"
#include "control/rules/quantity.h"
#include "control/rules/value.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TOKEN_CHARACTERS                                                                           \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"
#define SHOWN_BYTES 60

struct item_reading {
    const struct rules_key *key;
    struct bytes text;
    struct item *item;
    struct rules_error *error;
};

/* Whether there is no problem. If there is one, reports it with the key and its value. */
static bool fine(const struct item_reading *reading, const char *problem)
{
    if (!problem)
        return true;
    char *shown = escape(reading->text.data, least(reading->text.size, SHOWN_BYTES));
    error_write(reading->error, "%s=%s%s: %s", reading->key->name,
                reading->key->type == TYPE_GLOB || reading->key->type == TYPE_REGEX
                    ? strndupa(reading->text.data, SHOWN_BYTES)
                    : shown,
                reading->text.size > SHOWN_BYTES ? "..." : "", problem);
    free(shown);
    return false;
}

/* Takes `canonical` over. */
static bool spelled(const struct item_reading *reading, char *canonical)
{
    reading->item->canonical.data = canonical;
    reading->item->canonical.size = strlen(canonical);
    return true;
}

static bool unchanged(const struct item_reading *reading)
{
    reading->item->canonical = bytes_copy(reading->text.data, reading->text.size);
    return true;
}

static bool read_amount(const struct item_reading *reading, enum measure measure, const char *text,
                        const uint64_t bounds[2], uint64_t *amount)
{
    if (!fine(reading, quantity_read(measure, text, amount)))
        return false;
    if (bounds[0] <= *amount && *amount <= bounds[1])
        return true;
    bool low = *amount < bounds[0];
    char *bound = quantity_format(measure, bounds[!low]);
    char *problem = text_printf("must be at %s %s", low ? "least" : "most", bound);
    fine(reading, problem);
    free(problem);
    free(bound);
    return false;
}

static bool read_measured(const struct item_reading *reading, enum measure measure)
{
    uint64_t bounds[] = {reading->key->minimum, reading->key->maximum};
    return read_amount(reading, measure, reading->text.data, bounds, &reading->item->number) &&
           spelled(reading, quantity_format(measure, reading->item->number));
}

static bool read_boolean(const struct item_reading *reading)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (same_name(reading->text.data, words[i])) {
            reading->item->number = i % 2;
            return spelled(reading, text_printf("%s", words[i % 2]));
        }
    return fine(reading, "expected yes or no");
}

static bool read_choice(const struct item_reading *reading)
{
    const char *const *choices = reading->key->choices;
    uint64_t number = 0;
    bool is_number = reading->key->is_numbered && text_to_number(reading->text.data, &number);
    for (size_t i = 0; choices[i]; i++)
        if (is_number ? number == i : same_name(reading->text.data, choices[i])) {
            reading->item->number = i;
            return spelled(reading, text_printf("%s", choices[i]));
        }
    char *all = list_names(choices);
    char *problem = text_printf("expected %s", all);
    fine(reading, problem);
    free(problem);
    free(all);
    return false;
}

static bool read_threshold(const struct item_reading *reading)
{
    struct threshold *threshold = &reading->item->threshold;
    if (!fine(reading, threshold_read(reading->text.data, threshold)))
        return false;
    return spelled(reading, threshold->kind == THRESHOLD_NS
                                ? rules_format_duration(threshold->value)
                                : rules_format_size(threshold->value));
}

/* So much per interval: `drip` and `rate_limit`. */
static bool read_per_interval(const struct item_reading *reading, enum measure measure,
                              const uint64_t bounds[2], uint64_t shortest_ns)
{
    struct item *item = reading->item;
    char *amount = strdupa(reading->text.data);
    char *interval = strchr(amount, '/');
    if (!interval)
        return fine(reading, measure == MEASURE_SIZE ? "expected SIZE/DURATION, such as 10B/50ms"
                                                     : "expected COUNT/DURATION, such as 10/60s");
    *interval = '\0';
    interval = trim(interval + 1);
    char unit_alone[16]; /* 10/s is 10/1s */
    if (isalpha((unsigned char)*interval) &&
        snprintf(unit_alone, sizeof unit_alone, "1%s", interval) < (int)sizeof unit_alone)
        interval = unit_alone;
    if (!read_amount(reading, measure, amount, bounds, &item->number) ||
        !read_amount(reading, MEASURE_DURATION, interval,
                     (uint64_t[]){shortest_ns, DURATION_MAX_NS}, &item->other))
        return false;
    amount = quantity_format(measure, item->number);
    interval = rules_format_duration(item->other);
    spelled(reading, text_printf("%s/%s", amount, interval));
    free(amount);
    free(interval);
    return true;
}

static bool read_range(const struct item_reading *reading)
{
    struct item *item = reading->item;
    char *low = strdupa(reading->text.data);
    char *high = strchr(low + 1, '-');
    if (high)
        *high++ = '\0';
    if (key_id(reading->key) == KEY_IF_STATUS && !high && !strcasecmp(low + 1, "xx")) {
        high = strdupa(((char[]){*low, '9', '9', '\0'}));
        low[1] = low[2] = '0';
    }
    uint64_t bounds[] = {reading->key->minimum, reading->key->maximum};
    if (!read_amount(reading, MEASURE_COUNT, low, bounds, &item->number) ||
        !read_amount(reading, MEASURE_COUNT, high ? high : low, bounds, &item->other))
        return false;
    if (item->number > item->other)
        return fine(reading, "a range goes from low to high");
    if (item->number == item->other)
        return spelled(reading, quantity_format(MEASURE_COUNT, item->number));
    return spelled(reading, text_printf("%" PRIu64 "-%" PRIu64, item->number, item->other));
}

static bool read_name(const struct item_reading *reading)
{
    enum key_id key = key_id(reading->key);
    if (strspn(reading->text.data, TOKEN_CHARACTERS) != reading->text.size)
        return fine(reading, "expected a name alone, with no space, colon or line break");
    if (key == KEY_METHOD && strpbrk(reading->text.data, "*|"))
        return fine(reading, "list methods with commas, or leave the key out to match all");
    if (key == KEY_HEADER_HAVOC && same_name(reading->text.data, "any"))
        return spelled(reading, text_printf("any"));
    unchanged(reading);
    for (char *at = reading->item->canonical.data; key == KEY_METHOD && *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return true;
}

static bool read_header(const struct item_reading *reading)
{
    if (strpbrk(reading->text.data, "\r\n"))
        return fine(reading, "a header cannot hold a line break");
    char *name = strdupa(reading->text.data);
    char *value = strchr(name, ':');
    if (value) {
        *value = '\0';
        value = trim(value + 1);
    }
    name = trim(name);
    uint32_t name_size = (uint32_t)strlen(name);
    if (!name_size || strspn(name, TOKEN_CHARACTERS) != name_size ||
        (!value && key_id(reading->key) == KEY_SET_HEADER))
        return fine(reading, "expected Name: value");

    reading->item->parts.first = (struct span){0, name_size};
    if (!value)
        return spelled(reading, text_printf("%s", name));
    reading->item->parts.second = (struct span){name_size + 1 + !!*value, (uint32_t)strlen(value)};
    return spelled(reading, text_printf("%s:%s%s", name, *value ? " " : "", value));
}

static bool read_parameter(const struct item_reading *reading)
{
    const char *text = reading->text.data;
    uint32_t name_size = (uint32_t)strcspn(text, "=");
    if (!name_size || *text == '?')
        return fine(reading, "expected a name, or name=value");
    reading->item->parts.first = (struct span){0, name_size};
    if (text[name_size])
        reading->item->parts.second =
            (struct span){name_size + 1, (uint32_t)reading->text.size - name_size - 1};
    return fine(reading, glob_problem(KEY_QUERY, text)) && unchanged(reading);
}

static bool read_lookup(const struct item_reading *reading)
{
    static const char *const failures[] = {DNS_NXDOMAIN, DNS_SERVFAIL, DNS_TIMEOUT};
    struct place *place = &reading->item->place;
    for (size_t i = 0; i < sizeof failures / sizeof *failures; i++)
        if (same_name(reading->text.data, failures[i]))
            return spelled(reading, text_printf("%s", failures[i]));
    if (peer_read(reading->text.data, place) || place->is_name || strchr(reading->text.data, '/'))
        return fine(reading, "expected nxdomain, servfail, timeout or an address");
    return spelled(reading, place_format(place));
}

static bool read_replacement(const struct item_reading *reading)
{
    const char *text = reading->text.data;
    size_t last = reading->text.size - 1;
    const char *middle = last > 1 ? memchr(text + 1, *text, last - 1) : NULL;
    size_t at = middle ? (size_t)(middle - text) : 0;
    if (!middle || text[last] != *text || memchr(middle + 1, *text, last - at - 1))
        return fine(reading, "expected /OLD/NEW/, with a delimiter that neither text holds");
    if (at == 1)
        return fine(reading, "the text to replace is empty");
    reading->item->parts =
        (struct pair){{1, (uint32_t)at - 1}, {(uint32_t)at + 1, (uint32_t)(last - at - 1)}};
    return unchanged(reading);
}

static bool read_by_type(const struct item_reading *reading)
{
    struct item *item = reading->item;
    const char *text = reading->text.data;
    switch (reading->key->type) {
    case TYPE_BOOLEAN:
        return read_boolean(reading);
    case TYPE_CHOICE:
        return read_choice(reading);
    case TYPE_INTEGER:
        return read_measured(reading, MEASURE_COUNT);
    case TYPE_DURATION:
        return read_measured(reading, MEASURE_DURATION);
    case TYPE_SIZE:
        return read_measured(reading, MEASURE_SIZE);
    case TYPE_RATE:
        return read_measured(reading, MEASURE_RATE);
    case TYPE_PROBABILITY:
        return fine(reading, probability_read(text, &item->probability)) &&
               spelled(reading, probability_format(item->probability));
    case TYPE_THRESHOLD:
        return read_threshold(reading);
    case TYPE_DRIP:
        return read_per_interval(reading, MEASURE_SIZE, (uint64_t[]){1, 1ULL << 30}, 1000);
    case TYPE_RATE_LIMIT:
        return read_per_interval(reading, MEASURE_COUNT, (uint64_t[]){1, 1000000}, NS_PER_MS);
    case TYPE_RANGE:
        return read_range(reading);
    case TYPE_PEER:
        return fine(reading, peer_read(text, &item->place)) &&
               spelled(reading, place_format(&item->place));
    case TYPE_ENDPOINT:
        return fine(reading, endpoint_read(text, &item->place)) &&
               spelled(reading, place_format(&item->place));
    case TYPE_LOOKUP:
        return read_lookup(reading);
    case TYPE_PARAMETER:
        return read_parameter(reading);
    case TYPE_GLOB:
        return fine(reading, glob_problem(key_id(reading->key), text)) && unchanged(reading);
    case TYPE_REGEX:
        return fine(reading, regex_problem(text)) && unchanged(reading);
    case TYPE_NAME:
        return read_name(reading);
    case TYPE_HEADER:
        return read_header(reading);
    case TYPE_REPLACEMENT:
        return read_replacement(reading);
    default:
        return unchanged(reading);
    }
}

bool item_read(const struct rules_key *key, struct bytes text, struct item *item,
               struct rules_error *error)
{
    *item = (struct item){0};
    struct item_reading reading = {key, text, item, error};
    bool binary = key->type == TYPE_TEXT || key->type == TYPE_REPLACEMENT;
    size_t limit = binary || key->type == TYPE_REGEX ? key->maximum : RULES_VALUE_MAX_BYTES;
    if (!text.size && key_id(key) != KEY_BODY)
        return REFUSE(error, "%s has an empty value; write it like %s=%s", key->name, key->name,
                      key->example);
    if (!binary && strlen(text.data) != text.size)
        return fine(&reading, "holds a NUL byte");
    if (!value_has_escapes(key) && strstr(text.data, NO_BREAK_SPACE))
        return fine(&reading, "holds a no-break space, as text from a web page may; type it again");
    if (text.size <= limit && !read_by_type(&reading))
        return false;
    if (greatest(text.size, item->canonical.size) <= limit)
        return true;
    free(item->canonical.data);
    return REFUSE(error, "%s is longer than the limit of %zu bytes", key->name, limit);
}
