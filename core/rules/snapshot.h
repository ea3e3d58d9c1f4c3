/* A private copy of one generation of the rules, with the board that its counters are on.
 *
 * It is immutable, and threads share it by reference count. */
#ifndef SNAG_CORE_RULES_SNAPSHOT_H
#define SNAG_CORE_RULES_SNAPSHOT_H

#include "core/base/runtime.h"
#include "core/shared/board.h"

#include <regex.h>

#define SPARED_SERVICES 61

struct snapshot {
    _Atomic uint32_t references;
    const struct runtime *runtime;
    struct board *board;
    struct ruleset *set;
    /* Two caches are the parts that change: each rule's compiled `path_regex`, and the processes,
     * TCP ports and sides that no rule concerns. */
    regex_t *_Atomic *regexes;
    _Atomic uint64_t spared[SPARED_SERVICES];
};

/* Takes over `set`, which came from runtime->take(set->size_bytes). NULL for want of memory, in
 * which case `set` is given back. */
struct snapshot *snapshot_open(const struct runtime *runtime, struct board *board,
                               struct ruleset *set);

/* Opens a copy of what is published, with no rules unless the daemon `is_alive`. `read_set` copies
 * from the published `sets`, and may fail for want of memory. */
struct snapshot *snapshot_copy(const struct runtime *runtime, struct board *board,
                               const struct published_rules *published_rules,
                               bool (*read_set)(void *copy, uint32_t offset, uint32_t size_bytes),
                               bool is_alive);

struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

/* Those of its board, or NULL. */
static inline struct name_table *snapshot_names(const struct snapshot *snapshot)
{
    if (snapshot->runtime && snapshot->runtime->find_names)
        return snapshot->runtime->find_names();
    return snapshot->board ? &snapshot->board->names : NULL;
}

/* Compiled at its first use, since that calls malloc. NULL for want of memory. */
const regex_t *snapshot_regex(const struct snapshot *snapshot, const struct rule *rule);

#endif
