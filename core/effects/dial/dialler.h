/* An effect on a dial. The live firings add to one verdict, in the order of their rules. */
#ifndef SNAG_CORE_EFFECTS_DIAL_DIALLER_H
#define SNAG_CORE_EFFECTS_DIAL_DIALLER_H

#include "core/effects/handlers.h"

struct dial_verdict {
    bool intervenes;
    bool stubs;              /* the socket is to dial itself */
    uint64_t due_ns;         /* when the dial fails, or goes ahead */
    int error;               /* with which it fails, or 0 */
    struct firing *redirect; /* whose address is to be dialled, or NULL */
};

struct dialler {
    /* Returns whether the firing has changed what the dialler sees by that. */
    bool (*judge)(struct firing *firing, struct dial_verdict *verdict);
};

#endif
