#include "control/hunt/catalog.h"

#include "control/hunt/scenario.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

#define ROUTES BIT(SHAPE_ROUTE)
#define STREAMS BIT(SHAPE_STREAM)
#define DIALS BIT(SHAPE_DIAL)
#define PIECES 32
#define UNKNOWN_SIZE_BYTES 32768

/* What fills the %s of an entry's words. */
enum value { NO_VALUE, DELAY, PIECE, HALF, LAST_MESSAGE, RATE };

struct entry {
    const char *kind;   /* its effect's key */
    const char *detail; /* a second name for --faults, or NULL */
    const char *words;
    enum value value;
    unsigned shapes;
    /* No program can be expected to notice this unless its protocol has checks of its own. */
    bool on_request_only;
};

static const struct entry entries[] = {
    {"cut", "reset", "cut=reset", NO_VALUE, ROUTES | STREAMS, false},
    {"status", NULL, "status=503", NO_VALUE, ROUTES, false},
    {"connect", NULL, "connect=refuse", NO_VALUE, DIALS, false},
    {"cut", "close", "cut=close cut_after=1B", NO_VALUE, ROUTES | STREAMS, false},
    {"cut", "hang", "cut=hang", NO_VALUE, ROUTES | STREAMS, false},
    {"delay", NULL, "delay=%s", DELAY, ROUTES | STREAMS, false},
    {"cut", "reset", "cut=reset stream=up", NO_VALUE, ROUTES | STREAMS, false},
    {"set_status", NULL, "set_status=500", NO_VALUE, ROUTES, false},
    {"cut", "close", "cut=close", NO_VALUE, ROUTES | STREAMS, false},
    {"drip", NULL, "drip=%s/1ms", PIECE, ROUTES | STREAMS, false},
    {"cut", "reset", "cut=reset cut_after=1B", NO_VALUE, ROUTES, false},
    {"cut", "reset", "cut=reset cut_after=%s", HALF, STREAMS, false},
    {"cut", "close", "cut=close cut_after=%s", LAST_MESSAGE, STREAMS, false},
    {"cut", "close", "cut=close cut_after=1B stream=up", NO_VALUE, ROUTES | STREAMS, false},
    {"status", NULL, "status=429", NO_VALUE, ROUTES, false},
    {"cut", "hang", "cut=hang cut_after=1B", NO_VALUE, ROUTES | STREAMS, false},
    {"rechunk", NULL, "rechunk=%s", PIECE, ROUTES, false},
    {"cut", "half_close", "cut=half_close", NO_VALUE, STREAMS, false},
    {"connect", NULL, "connect=timeout", NO_VALUE, DIALS, false},
    {"connect_delay", NULL, "connect_delay=%s", DELAY, DIALS, false},
    {"close_delay", NULL, "close_delay=%s", DELAY, STREAMS, false},
    {"bandwidth", NULL, "bandwidth=%s/s", RATE, ROUTES | STREAMS, false},
    {"truncate", NULL, "truncate=1B", NO_VALUE, ROUTES, true},
    {"mutate_json", NULL, "mutate_json=100%%", NO_VALUE, ROUTES, true},
    {"mutate_json", NULL, "mutate_json=50%% mutate_kinds=null,type,edge", NO_VALUE, ROUTES, true},
    {"mangle", NULL, "mangle=malformed", NO_VALUE, ROUTES, true},
    {"mangle", NULL, "mangle=flip_byte", NO_VALUE, ROUTES, true},
    {"header_havoc", NULL, "header_havoc=any", NO_VALUE, ROUTES, true},
    {"corrupt", NULL, "corrupt=10%%", NO_VALUE, ROUTES | STREAMS, true},
};

#define ENTRY_COUNT (sizeof entries / sizeof *entries)

static bool is_named(const char *typed, const char *name)
{
    return name && same_name(typed, name);
}

static uint64_t entries_named(const char *name)
{
    uint64_t named = 0;
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        if (is_named(name, "all") || is_named(name, entries[i].kind) ||
            is_named(name, entries[i].detail) ||
            (is_named(name, "default") && !entries[i].on_request_only))
            named |= 1ULL << i;
    return named;
}

static char *unknown_kind(const char *name)
{
    char *text;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    fprintf(out, "--faults: unknown kind '%s'; the kinds are default, all", name);
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        const char *names[] = {entries[i].kind, entries[i].detail};
        for (size_t j = 0; j < 2 && names[j]; j++)
            if ((size_t)__builtin_ctzll(entries_named(names[j])) == i)
                fprintf(out, ", %s", names[j]);
    }
    fclose(out);
    return must(text);
}

char *catalog_choose(struct catalog *catalog, const char *kinds)
{
    char *list = must(strdup(kinds ? kinds : "default"));
    char *problem = NULL;
    char *rest = NULL;
    catalog->chosen = 0;
    for (const char *name = strtok_r(list, ", ", &rest); name && !problem;
         name = strtok_r(NULL, ", ", &rest)) {
        catalog->chosen |= entries_named(name);
        if (!entries_named(name))
            problem = unknown_kind(name);
    }
    free(list);
    return problem || catalog->chosen ? problem : unknown_kind("");
}

uint64_t catalog_longest_delay_ns(const struct catalog *catalog, const struct target *target)
{
    /* Each reply on a stream is delayed in turn, and `messages` may be half of their number. */
    uint64_t replies = target->shape == SHAPE_STREAM ? 2 * target->messages : 1;
    uint64_t longest_ms = catalog->case_time_ns / 8 / greatest(replies, 1) / NS_PER_MS;
    return greatest(longest_ms, 1) * NS_PER_MS;
}

static char *value_for(const struct catalog *catalog, const struct target *target, enum value value)
{
    uint64_t size_bytes = target->bytes[DOWN] ? target->bytes[DOWN] : UNKNOWN_SIZE_BYTES;
    uint64_t delay_ns = least(NS_PER_S, catalog_longest_delay_ns(catalog, target));
    switch (value) {
    case DELAY:
        return rules_format_duration(delay_ns);
    case PIECE:
        return rules_format_size(greatest(size_bytes / PIECES, 1));
    case HALF:
        return rules_format_size(target->bytes[DOWN] / 2);
    case LAST_MESSAGE:
        return rules_format_size(target->bytes[DOWN] -
                                 target->bytes[DOWN] / greatest(target->messages, 2) / 2);
    case RATE:
        return rules_format_size(2 * size_bytes * (NS_PER_S / delay_ns));
    default:
        return text_printf("%s", "");
    }
}

json_t *catalog_steps(const struct catalog *catalog, const struct target *target)
{
    json_t *steps = must(json_array());
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        if (!(catalog->chosen >> i & 1) || !(entries[i].shapes & BIT(target->shape)))
            continue;
        char *value = value_for(catalog, target, entries[i].value);
        char *words = text_printf(entries[i].words, value);
        struct rules_error error;
        json_t *rule = rules_from_words(NULL, words, RULES_NO_FILES, &error);
        json_array_extend(steps, scenario_steps(rule));
        json_decref(rule);
        free(words);
        free(value);
    }
    return steps;
}
