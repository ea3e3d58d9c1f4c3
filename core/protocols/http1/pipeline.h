/* The body edits of one message, as a chain of stages in the order of the rules.
 *
 * Each stage gets the body in pieces, split anywhere, and passes on its edited form. An effect is
 * a `struct body_editor` in core/effects/http/. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_PIPELINE_H
#define SNAG_CORE_PROTOCOLS_HTTP1_PIPELINE_H

#include "core/effects/http/json.h"
#include "core/protocols/http1/message.h"
#include "core/rules/unit.h"

struct stage;

struct body_editor {
    /* How many stages a step needs. If NULL, it is one. */
    uint32_t (*count)(const struct step *step);
    /* The size of the output, or NEVER if it depends on the content. May set stage->failure. */
    uint64_t (*predict)(struct stage *stage);
    /* May get no text: see pipeline_write. */
    void (*write)(struct stage *stage, struct text text);
    /* The body is complete, perhaps with no write. May be NULL. What stays held is passed on. */
    void (*finish)(struct stage *stage);
};

enum stage_state {
    STAGE_EDITING,
    STAGE_BYPASSED, /* it passes its input on as it is */
    STAGE_FINISHED, /* its output is complete, and further input is dropped */
};

struct stage {
    struct stage *next;
    struct pipeline *pipeline;
    const struct body_editor *kind;
    struct firing *firing;
    uint32_t item; /* which of a repeated key's values */
    enum stage_state state;
    uint64_t size;      /* of the input, or NEVER if that is not known */
    uint64_t offset;    /* of the text being written, in the input */
    struct buffer held; /* input that is not yet passed on */
    struct json_splitter json;
    bool changed;        /* the output differs from the input */
    const char *failure; /* why the edit, or a part of it, was left out */
};

struct pipeline {
    /* Set by the owner. */
    struct unit *unit;
    void (*deliver)(void *context, struct text text);
    void *context;
    uint64_t size;      /* of the body, then of the output; NEVER if not known */
    bool labelled_json; /* by its Content-Type */
    bool encoded;       /* compressed; cleared if the body is replaced */
    bool endless;       /* its type says that it may never end */
    bool can_stream;    /* its receiver can take a body of unknown size */

    struct stage *first;
    bool finished; /* all output is delivered, perhaps before the end of the input */
};

/* Adds a stage for each live body edit in that direction, or reports why it cannot. */
void pipeline_build(struct pipeline *pipeline, enum direction direction);
void pipeline_clear(struct pipeline *pipeline);

/* The first write must be empty, so that edits that need no input can act at once. */
void pipeline_write(struct pipeline *pipeline, struct text text);
void pipeline_finish(struct pipeline *pipeline);

/* Bypasses the stages whose firing has ended, or all of them for a `reason`. Only for output whose
 * size has not been announced. */
void pipeline_let_go(struct pipeline *pipeline, const char *reason);

/* Counts the firings as applied or skipped, by what their stages have done so far. */
void pipeline_report(struct pipeline *pipeline);

/* For stages: passes on output; ends the output early; gives up and passes on what is held. */
void stage_pass(struct stage *stage, struct text text);
void stage_finish(struct stage *stage);
void stage_fail(struct stage *stage, const char *reason);

/* Adds to `held`. Past the limit or for want of memory, fails the stage, passes on the text too,
 * and returns false. */
bool stage_hold(struct stage *stage, struct text text);

#endif
