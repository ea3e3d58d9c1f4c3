#include "core/rules/snapshot.h"

#include <string.h>

static size_t regexes_bytes(const struct ruleset *set)
{
    for (uint32_t i = 0; i < set->rule_count; i++)
        if (set->rules[i].match.path_regex.offset)
            return set->rule_count * sizeof(regex_t *);
    return 0;
}

static void free_regex(const struct runtime *runtime, regex_t *regex)
{
    if (regex && !runtime->is_ending)
        regfree(regex);
    runtime->give(regex, sizeof *regex);
}

struct snapshot *snapshot_open(const struct runtime *runtime, struct board *board,
                               struct ruleset *set)
{
    size_t size = sizeof(struct snapshot) + regexes_bytes(set);
    struct snapshot *snapshot = runtime->take(size);
    if (!snapshot) {
        runtime->give(set, set->size_bytes);
        return NULL;
    }
    memset(snapshot, 0, size);
    *snapshot = (struct snapshot){1, runtime, board, set, (void *)(snapshot + 1), {0}};
    return snapshot;
}

struct snapshot *snapshot_copy(const struct runtime *runtime, struct board *board,
                               const struct published_rules *published_rules,
                               bool (*read_set)(void *copy, uint32_t offset, uint32_t size_bytes),
                               bool is_alive)
{
    static _Atomic uint32_t barrier;
    for (;;) {
        uint32_t generation = atomic_load(&published_rules->edition.generation);
        uint32_t offset = atomic_load(&published_rules->places[generation % 2].offset);
        uint32_t size =
            is_alive ? atomic_load(&published_rules->places[generation % 2].size_bytes) : 0;
        size = (uint32_t)least(greatest(size, sizeof(struct ruleset)), RULESET_MAX_BYTES);
        if (atomic_load(&published_rules->edition.generation) != generation)
            continue;
        struct ruleset *set = runtime->take(size);
        bool copied = set && read_set(set, offset, size);
        /* An operation with release order, so that the copy is complete before the check. */
        atomic_fetch_add(&barrier, 1);
        if (!copied || atomic_load(&published_rules->edition.generation) != generation) {
            runtime->give(set, size);
            if (!copied)
                return NULL;
            continue;
        }
        set->size_bytes = size;
        set->generation = generation;
        if (!is_alive)
            set->rule_count = set->enabled = set->trace = set->opens_tls = 0;
        return snapshot_open(runtime, board, set);
    }
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) != 1)
        return;
    const struct runtime *runtime = snapshot->runtime;
    size_t size = regexes_bytes(snapshot->set);
    for (size_t i = 0; i < size / sizeof(regex_t *); i++)
        free_regex(runtime, snapshot->regexes[i]);
    runtime->give(snapshot->set, snapshot->set->size_bytes);
    runtime->give(snapshot, sizeof *snapshot + size);
}

const regex_t *snapshot_regex(const struct snapshot *snapshot, const struct rule *rule)
{
    regex_t *_Atomic *place = &snapshot->regexes[rule - snapshot->set->rules];
    regex_t *known = atomic_load(place);
    regex_t *regex = known ? NULL : snapshot->runtime->take(sizeof *regex);
    if (!regex)
        return known;
    if (regcomp(regex, ruleset_at(snapshot->set, rule->match.path_regex), REG_EXTENDED | REG_NOSUB))
        snapshot->runtime->give(regex, sizeof *regex);
    else if (!atomic_compare_exchange_strong(place, &known, regex))
        free_regex(snapshot->runtime, regex);
    return atomic_load(place);
}
