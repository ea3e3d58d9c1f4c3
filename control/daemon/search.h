/* What a user types to find a connection. dashboard/js/search.js does the same for events. */
#ifndef SNAG_CONTROL_DAEMON_SEARCH_H
#define SNAG_CONTROL_DAEMON_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

#define SEARCH_MAX_BYTES 256

/* Whether each word of `search` is in one of the texts, of which any may be NULL. Letter case does
 * not count, `*` stands for any text, and a word neither begins nor ends inside a number. */
bool search_finds(const char *search, const char *const texts[], size_t count);

#endif
