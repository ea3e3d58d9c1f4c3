/* The parts of the published rules and the board that this process has mapped.
 *
 * Only their starts are mapped at first. The process keeps no descriptor, so each further piece is
 * reached by growing an *anchor*, a small mapping that lies before it in the file. For use inside
 * the guard. */
#ifndef SNAG_SHIM_ATTACH_MAPPINGS_H
#define SNAG_SHIM_ATTACH_MAPPINGS_H

#include "core/shared/board.h"

struct mappings {
    const struct published_rules *published_rules; /* without its sets */
    struct board *board;                           /* without its blocks */
};

/* NULL, or why it failed. A later daemon's mappings take the addresses of the earlier one's, since
 * idle hooks use those with no lock. That needs the guard excluded. */
const char *mappings_adopt(const int files[2], struct mappings *mappings);

/* These stay mapped. NULL for want of memory. */
struct slot_block *mappings_slots(uint32_t block);
struct draw_block *mappings_draws(uint32_t block);
struct name_table *mappings_names(void);
struct node_table *mappings_nodes(void);

/* False for want of memory. */
bool mappings_copy_set(void *copy, uint32_t offset, uint32_t size_bytes);

/* The cells of a pushback, or NULL. With `erases`, closing gives their pages to the system. */
char *mappings_open_cells(union pushback pushback);
void mappings_close_cells(char *cells, union pushback pushback, bool erases);

#endif
