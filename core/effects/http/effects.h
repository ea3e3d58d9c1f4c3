/* The classes of HTTP effects. That of a body's edits is in core/protocols/http1/pipeline.h. */
#ifndef SNAG_CORE_EFFECTS_HTTP_EFFECTS_H
#define SNAG_CORE_EFFECTS_HTTP_EFFECTS_H

#include "core/effects/handlers.h"
#include "core/protocols/http1/answer.h"
#include "core/protocols/http1/pipeline.h"

/* For choice_mix on a firing's key. */
enum { CHOICE_STATUS = CHOICE_HTTP, CHOICE_HAVOC, CHOICE_JSON };

struct answerer {
    /* Adds to the answer of `answer->firing`. False if the request is to pass after all. */
    bool (*answer)(struct unit *unit, struct answer *answer);
};

struct head_editor {
    /* Returns whether it found something to change. */
    bool (*edit)(struct buffer *head, const struct firing *firing);
};

#endif
