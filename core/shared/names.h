/* What the hosts' lookups have found: pairs of a name and an address, on the board. A process may
 * die in mid-write, which costs that one place. */
#ifndef SNAG_CORE_SHARED_NAMES_H
#define SNAG_CORE_SHARED_NAMES_H

#include "core/shared/board.h"

/* Writes the name as rules see it: in lower case, and with no dot at its end. */
void names_spell(char spelled[NAME_BYTES], const char *name);

/* Returns false if an older pair had to make way. */
bool names_note(struct name_table *table, const char name[NAME_BYTES],
                const struct address *address, uint64_t now_ns);

/* Copies the address's next name, from a `*cursor` of 0. False after the last, or with no table. */
bool names_next(struct name_table *table, const struct address *address, unsigned *cursor,
                char name[NAME_BYTES]);

#endif
