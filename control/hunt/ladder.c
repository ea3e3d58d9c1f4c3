#include "control/hunt/ladder.h"

#include "control/rules/rules.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static const uint64_t durations_ms[] = {1, 10, 100, 300, 1000, 3000, 10000, 30000};
static const uint64_t sizes_bytes[] = {0, 1, 16, 256, 4096, 65536, 1048576};
static const double probabilities[] = {0.01, 0.1, 0.5, 1};
static const int statuses[] = {500, 503, 502, 504, 429, 408, 404, 401};
static const char *const rates[] = {"1MB/s", "100kB/s", "10kB/s", "1kB/s"};

static void append_text(json_t *rungs, char *text)
{
    json_array_append_new(rungs, json_string(text));
    free(text);
}

static void add_durations(json_t *rungs, const char *below, uint64_t longest_ns)
{
    struct rules_error error;
    uint64_t below_ns = NEVER;
    if (below && !rules_parse_duration("", below, &below_ns, &error))
        return;
    for (size_t i = 0; i < COUNT_OF(durations_ms); i++) {
        uint64_t rung_ns = durations_ms[i] * NS_PER_MS;
        if (rung_ns < below_ns && rung_ns <= longest_ns)
            append_text(rungs, rules_format_duration(rung_ns));
    }
}

static void add_sizes(json_t *rungs, const char *below, uint64_t minimum_bytes)
{
    struct rules_error error;
    uint64_t below_bytes = NEVER;
    if (below && !rules_parse_size("", below, &below_bytes, &error))
        return;
    for (size_t i = 0; i < COUNT_OF(sizes_bytes); i++)
        if (sizes_bytes[i] < below_bytes && sizes_bytes[i] >= minimum_bytes)
            append_text(rungs, rules_format_size(sizes_bytes[i]));
}

static void add_probabilities(json_t *rungs, const json_t *below)
{
    for (size_t i = 0; i < COUNT_OF(probabilities); i++)
        if (!below || probabilities[i] < json_number_value(below))
            json_array_append_new(rungs, json_real(probabilities[i]));
}

/* No status is milder than another, so a value from the list is left as it is, and a list of
 * several is narrowed to one. */
static void add_statuses(json_t *rungs, const json_t *below)
{
    if (json_is_string(below))
        json_array_append_new(rungs, json_integer(strtol(json_string_value(below), NULL, 10)));
    for (size_t i = 0; !below && i < COUNT_OF(statuses); i++)
        json_array_append_new(rungs, json_integer(statuses[i]));
}

static void add_rates(json_t *rungs, const char *below)
{
    size_t count = below ? 0 : COUNT_OF(rates);
    for (size_t i = 0; below && i < COUNT_OF(rates); i++)
        if (strcmp(rates[i], below) == 0)
            count = i;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(rungs, json_string(rates[i]));
}

json_t *ladder_rungs(const char *key, const json_t *below, uint64_t longest_ns)
{
    json_t *rungs = must(json_array());
    const struct rules_key *spec = rules_key_find(key);
    const char *text = json_string_value(below);
    if (!spec)
        return rungs;
    if (spec->effects & (BIT(EFFECT_STATUS) | BIT(EFFECT_SET_STATUS)))
        add_statuses(rungs, below);
    else if (spec->type == TYPE_PROBABILITY)
        add_probabilities(rungs, below);
    else if (spec->type == TYPE_RATE)
        add_rates(rungs, text);
    if (spec->type == TYPE_SIZE || spec->type == TYPE_THRESHOLD)
        add_sizes(rungs, text, spec->minimum);
    if (spec->type == TYPE_DURATION || (spec->type == TYPE_THRESHOLD && below))
        add_durations(rungs, text, longest_ns);
    return rungs;
}
