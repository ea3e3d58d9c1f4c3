/* The texts of a PostgreSQL session's prepared statements and portals, by the hashes of their
 * names. Past its limits, it forgets those that were used least lately. */
#ifndef SNAG_CORE_PROTOCOLS_COMMANDS_PREPARED_H
#define SNAG_CORE_PROTOCOLS_COMMANDS_PREPARED_H

#include "core/base/text.h"

struct prepared {
    struct prepared *next;
    uint64_t name;
    size_t size;
    bool is_cut;
    char text[]; /* with a semicolon after it */
};

/* Starts zeroed. */
struct preparations {
    struct prepared *latest;
    size_t weight;
};

/* Or NULL. It holds until the next call that keeps or forgets. */
const struct prepared *prepared_find(struct preparations *all, uint64_t name);

/* `text` may be that of another of them. */
void prepared_keep(struct preparations *all, const struct runtime *runtime, uint64_t name,
                   struct text text, bool is_cut);

void prepared_forget(struct preparations *all, const struct runtime *runtime, uint64_t name);
void prepared_clear(struct preparations *all, const struct runtime *runtime);

#endif
