/* The way out to the sink. It joins untouched pieces of the input into one run, and drops what
 * follows the end of a stream. */
#ifndef SNAG_CORE_PROTOCOLS_OUTLET_H
#define SNAG_CORE_PROTOCOLS_OUTLET_H

#include "core/base/text.h"
#include "core/protocols/protocol.h"

struct outlet {
    const struct sink *sink;
    void *context;
    struct text run; /* not yet emitted */
    enum direction run_direction;
    bool ended[DIRECTIONS];
};

void outlet_emit(struct outlet *outlet, enum direction direction, struct unit *unit, enum part part,
                 struct text text);

/* Like outlet_emit, for text that stays valid until outlet_flush. */
void outlet_pass(struct outlet *outlet, enum direction direction, struct unit *unit, enum part part,
                 struct text text);
void outlet_flush(struct outlet *outlet);

void outlet_end(struct outlet *outlet, enum direction direction, struct unit *unit);

#endif
