#include "control/hunt/catalog.h"

#include "control/hunt/scenario.h"
#include "control/rules/spelling.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <stdlib.h>
#include <string.h>

#define PIECES 32
#define BULK_BYTES 65536
#define LOST_BYTES 6000 /* about four packets */
#define UNKNOWN_SIZE_BYTES 32768

/* One probe of the table of keys. */
struct catalog_entry {
    const struct rules_key *key;
    const struct probe *probe;
};

static bool comes_before(const struct probe *one, const struct probe *other)
{
    return one->rank != other->rank ? one->rank < other->rank : (uintptr_t)one < (uintptr_t)other;
}

/* Moves to the entry of the next rank, or from a zeroed one to the first. False after the last. */
static bool next_entry(struct catalog_entry *entry)
{
    const struct probe *last = entry->probe;
    entry->probe = NULL;
    for (const struct rules_key *key = rules_keys; key < rules_keys + rules_key_count; key++)
        for (const struct probe *probe = key->probes; probe && probe->rank; probe++)
            if ((!last || comes_before(last, probe)) &&
                (!entry->probe || comes_before(probe, entry->probe)))
                *entry = (struct catalog_entry){key, probe};
    return entry->probe != NULL;
}

static bool has_name(struct catalog_entry entry, const char *name)
{
    return same_name(name, "all") || same_name(name, entry.key->name) ||
           (entry.probe->alias && same_name(name, entry.probe->alias)) ||
           (same_name(name, "default") && !entry.probe->is_optional);
}

/* Or NULL. */
static const struct probe *first_named(const char *name)
{
    struct catalog_entry entry = {0};
    while (next_entry(&entry) && !has_name(entry, name))
        continue;
    return entry.probe;
}

static char *unknown_kind(const char *name)
{
    struct writer text;
    FILE *out = writer_open(&text);
    fprintf(out, "--faults: unknown kind '%s'; the kinds are none (by itself), default, all", name);
    for (struct catalog_entry entry = {0}; next_entry(&entry);) {
        const char *names[] = {entry.key->name, entry.probe->alias};
        for (size_t i = 0; i < 2 && names[i]; i++)
            if (first_named(names[i]) == entry.probe)
                fprintf(out, ", %s", names[i]);
    }
    return writer_close(&text);
}

/* The next name in a list, for free(), or NULL at its end. Moves past it. */
static char *next_name(const char **list)
{
    *list += strspn(*list, ", ");
    size_t size = strcspn(*list, ", ");
    *list += size;
    return size ? must(strndup(*list - size, size)) : NULL;
}

char *catalog_choose(struct catalog *catalog, const char *kinds)
{
    const char *list = catalog->kinds = kinds ? kinds : "default";
    if ((catalog->is_empty = same_name(list, "none")))
        return NULL;
    char *problem = list[strspn(list, ", ")] ? NULL : unknown_kind("");
    for (char *name; !problem && (name = next_name(&list)); free(name))
        if (!first_named(name))
            problem = unknown_kind(name);
    return problem;
}

static bool is_chosen(const struct catalog *catalog, struct catalog_entry entry)
{
    const char *list = catalog->kinds;
    bool chosen = false;
    for (char *name; (name = next_name(&list)); free(name))
        chosen |= has_name(entry, name);
    return chosen;
}

/* What one occurrence gets, on average, or 0 if that is not known. */
static uint64_t share_bytes(const struct target *target)
{
    return target->bytes[DOWN] /
           (target->shape == SHAPE_STREAM ? 1 : greatest(target->messages, 1));
}

static bool suits(struct catalog_entry entry, const struct target *target)
{
    uint64_t effects = entry.key->effects;
    if (entry.probe->only == ONLY_HTTP2 || entry.probe->only == ONLY_GRPC)
        return target->is_http2 && (target->is_grpc || entry.probe->only == ONLY_HTTP2);
    if (entry.probe->only == ONLY_UPLOADS)
        return target->shape == SHAPE_ROUTE && target->is_write;
    if (entry.probe->only == ONLY_BULK && share_bytes(target) < BULK_BYTES)
        return false;
    if (target->shape == SHAPE_ROUTE)
        return (effects & (HTTP_EFFECTS | BYTE_EFFECTS)) && entry.probe->only != ONLY_STREAMS;
    if (target->shape == SHAPE_STREAM)
        return (effects & BYTE_EFFECTS) && entry.probe->only != ONLY_ROUTES &&
               !(target->is_framed &&
                 (entry.probe->value == PROBE_HALF || entry.probe->value == PROBE_LAST_MESSAGE));
    if (target->shape == SHAPE_COMMAND || target->shape == SHAPE_MESSAGE)
        return (effects & BYTE_EFFECTS) && entry.probe->only != ONLY_STREAMS;
    return effects & (target->shape == SHAPE_DIAL ? CONNECT_EFFECTS : LOOKUP_EFFECTS);
}

uint64_t catalog_longest_delay_ns(const struct catalog *catalog, const struct target *target)
{
    /* Each reply on a stream is delayed in turn, and `messages` may be half of their number. */
    uint64_t replies = target->shape == SHAPE_STREAM ? 2 * target->messages : 1;
    uint64_t longest_ms = catalog->case_time_ns / 8 / greatest(replies, 1) / NS_PER_MS;
    return greatest(longest_ms, 1) * NS_PER_MS;
}

static char *value_for(const struct catalog *catalog, const struct target *target,
                       const struct probe *probe)
{
    bool is_inside = target->shape == SHAPE_COMMAND || target->shape == SHAPE_MESSAGE;
    uint64_t size_bytes =
        (is_inside ? share_bytes(target) : target->bytes[DOWN]) ?: UNKNOWN_SIZE_BYTES;
    uint64_t delay_ns = least(NS_PER_S, catalog_longest_delay_ns(catalog, target));
    switch (probe->value) {
    case PROBE_DELAY:
        return rules_format_duration(delay_ns);
    case PROBE_PIECE:
        return rules_format_size(greatest(size_bytes / PIECES, 1));
    case PROBE_HALF:
        return rules_format_size(target->bytes[DOWN] / 2);
    case PROBE_LAST_MESSAGE:
        return rules_format_size(target->bytes[DOWN] -
                                 target->bytes[DOWN] / greatest(target->messages, 2) / 2);
    case PROBE_RATE:
        return rules_format_size(2 * size_bytes * (NS_PER_S / delay_ns));
    case PROBE_LOSS:
        return text_printf("%.5f%%", 100.0 * LOST_BYTES / (double)share_bytes(target));
    default:
        return text_printf("%s", "");
    }
}

json_t *catalog_steps(const struct catalog *catalog, const struct target *target)
{
    json_t *steps = must(json_array());
    for (struct catalog_entry entry = {0}; next_entry(&entry);) {
        if (!suits(entry, target) || !is_chosen(catalog, entry))
            continue;
        char *value = value_for(catalog, target, entry.probe);
        char *words = text_printf(entry.probe->words, value);
        struct rules_error error;
        json_t *rule = rules_from_words(NULL, words, RULES_NO_FILES, &error);
        json_array_extend(steps, scenario_steps(rule));
        json_decref(rule);
        free(words);
        free(value);
    }
    return steps;
}
