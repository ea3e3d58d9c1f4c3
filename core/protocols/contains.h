/* `contains` rules: finds their text in the up stream, and draws them once per message.
 *
 * A message begins when the client sends, at first or after a reply has begun. */
#ifndef SNAG_CORE_PROTOCOLS_CONTAINS_H
#define SNAG_CORE_PROTOCOLS_CONTAINS_H

#include "core/rules/unit.h"

struct finder {
    struct unit *message; /* the firings of the current message and its reply, or NULL */
    uint32_t matched_count;
    uint16_t matched[2 * STACK_MAX]; /* the counters of the rules that it has matched */
    /* The last bytes of the stream, then room for as many new ones: a match may span reads. */
    char *seam;
    size_t tail_capacity;
    size_t tail_size;
};

void finder_begin_message(struct finder *finder);
void finder_search(struct finder *finder, struct scope *scope, const char *data, size_t size);
void finder_clear(struct finder *finder, const struct runtime *runtime);

#endif
