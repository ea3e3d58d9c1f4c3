/* What the core is given of the process that it runs in: memory, the board, and its own copy of
 * the rules. */
#ifndef SNAG_CORE_RULES_SNAPSHOT_H
#define SNAG_CORE_RULES_SNAPSHOT_H

#include "core/shared/board.h"

#include <regex.h>

#define SPARED_SERVICES 61

struct scope;

struct runtime {
    /* Thread-safe. `take` gives uninitialised memory aligned to 16 bytes, or NULL. `give` gets the
     * size that was asked for, and ignores NULL. */
    void *(*take)(size_t size);
    void (*give)(void *memory, size_t size);
    int32_t pid;
    char name[32];    /* the kernel's name for the process */
    char program[64]; /* the last part of argv[0]; `process` matches either */
    /* The first of the connection's records and its slot, or NULL. May be NULL itself. */
    struct draw_record *(*find_records)(struct scope *scope, struct connection_slot **slot);
    bool is_deputy;         /* it draws on behalf of a process that is asleep */
    _Atomic bool is_ending; /* a signal may have interrupted malloc, so regexes are not freed */
};

/* A private copy of one generation, with the board that its counters are on. Immutable, and
 * shared between threads by reference count. */
struct snapshot {
    _Atomic uint32_t references;
    const struct runtime *runtime;
    struct board *board;
    struct process_slot *process;
    struct ruleset *set;
    /* Two caches are the parts that change: each rule's compiled `path_regex`, and the TCP ports
     * and sides that no rule concerns. */
    regex_t *_Atomic *regexes;
    _Atomic uint32_t spared[SPARED_SERVICES];
};

/* Takes over `set`, which came from host->take(set->size_bytes). NULL for want of memory, in which
 * case `set` is given back. */
struct snapshot *snapshot_open(const struct runtime *runtime, struct board *board,
                               struct process_slot *process, struct ruleset *set);
struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

/* Compiled at its first use, since that calls malloc. NULL for want of memory. */
const regex_t *snapshot_regex(const struct snapshot *snapshot, const struct rule *rule);

#endif
