/* The kinds of fault, and the sets of them that derive from their table. */
#ifndef SNAG_CORE_RULES_EFFECT_H
#define SNAG_CORE_RULES_EFFECT_H

#include "core/base/basics.h"
#include "core/rules/effect_table.h"

#include <assert.h>

#define EFFECT_ENUMERATOR(arg, NAME, ...) EFFECT_##NAME,
enum effect { EFFECT_TABLE(EFFECT_ENUMERATOR, ) EFFECTS };

static_assert(EFFECTS <= 64, "a set of effects is a uint64_t, with BIT(enum effect) for each");

enum effect_trait {
    /* Each effect has one of these classes. It is also the type of the effect's handler. */
    SHAPER = 1 << 0,      /* times or changes the bytes of a stream */
    CUTTER = 1 << 1,      /* ends a stream; the schedule does that itself, with no handler */
    DIALLER = 1 << 2,     /* acts on a dial */
    ANSWERER = 1 << 3,    /* answers an HTTP request in place of the server */
    HEAD_EDITOR = 1 << 4, /* changes the head of an HTTP message */
    BODY_EDITOR = 1 << 5, /* changes its body */
    FRAMER = 1 << 6,      /* changes its framing; the editor does that itself, with no handler */
    HANDSHAKER = 1 << 7,  /* acts on TLS; the relay does that itself, with no handler */
    RESOLVER = 1 << 8,    /* acts on a lookup; the shim does that itself, with no handler */

    NEEDS_BYTES = 1 << 9,      /* does nothing to a stream that is cut before its first byte */
    REWRITES = 1 << 10,        /* changes bytes, as every HTTP effect does */
    OUTLIVES_UNIT = 1 << 11,   /* acts on the FIN after the last exchange */
    CAN_BE_EMULATED = 1 << 12, /* on a connection that is established already */
    RESPONSE_ONLY = 1 << 13,   /* means nothing for a request */
    REFRAMES = 1 << 14,        /* an edit of the head that may add or remove the body */
    COMES_FIRST = 1 << 15,     /* applies before the step's other edits of the head */
    READS_CONTENT = 1 << 16,   /* works on the body that is there, which must not be compressed */
    BY_CHANCE = 1 << 17,       /* may leave its unit alone, and that is no skipped fault */
    REQUEST_ONLY = 1 << 18,    /* acts on the request, whatever the step's stream */
};

/* The effects that have any of those classes or traits. */
#define EFFECT_IF_ANY(wanted, NAME, name, class, traits, ...)                                      \
    | (uint64_t)(((class) | (traits)) & (wanted) ? 1 : 0) << EFFECT_##NAME
#define EFFECTS_WITH(wanted) (0 EFFECT_TABLE(EFFECT_IF_ANY, wanted))

static const uint64_t ALL_EFFECTS = EFFECTS_WITH(~0);
static const uint64_t BYTE_EFFECTS = EFFECTS_WITH(SHAPER | CUTTER);
static const uint64_t CONNECT_EFFECTS = EFFECTS_WITH(DIALLER);
static const uint64_t TLS_EFFECTS = EFFECTS_WITH(HANDSHAKER);
static const uint64_t LOOKUP_EFFECTS = EFFECTS_WITH(RESOLVER);
static const uint64_t ANSWER_EFFECTS = EFFECTS_WITH(ANSWERER);
static const uint64_t HEAD_EFFECTS = EFFECTS_WITH(HEAD_EDITOR);
static const uint64_t BODY_EFFECTS = EFFECTS_WITH(BODY_EDITOR | FRAMER);
static const uint64_t EDIT_EFFECTS = HEAD_EFFECTS | BODY_EFFECTS;
static const uint64_t HTTP_EFFECTS = ANSWER_EFFECTS | EDIT_EFFECTS;

static const uint64_t PACED_EFFECTS = EFFECTS_WITH(NEEDS_BYTES);
static const uint64_t REWRITING_EFFECTS = HTTP_EFFECTS | EFFECTS_WITH(REWRITES);
static const uint64_t LINGERING_EFFECTS = EFFECTS_WITH(OUTLIVES_UNIT);
static const uint64_t EMULATED_EFFECTS = EFFECTS_WITH(CAN_BE_EMULATED);
static const uint64_t RESPONSE_EFFECTS = ANSWER_EFFECTS | EFFECTS_WITH(RESPONSE_ONLY);
static const uint64_t REQUEST_EFFECTS = EFFECTS_WITH(REQUEST_ONLY);
static const uint64_t REFRAMING_EFFECTS = BODY_EFFECTS | EFFECTS_WITH(REFRAMES);
static const uint64_t FIRST_EFFECTS = EFFECTS_WITH(COMES_FIRST);
static const uint64_t CONTENT_EFFECTS = EFFECTS_WITH(READS_CONTENT);
static const uint64_t CHANCE_EFFECTS = EFFECTS_WITH(BY_CHANCE);

/* Walks a set of effects, in the order of the table. */
#define FOR_EFFECTS(effect, set)                                                                   \
    for (uint64_t effect##_left = (set), effect;                                                   \
         effect##_left && ((effect) = (uint64_t)__builtin_ctzll(effect##_left), true);             \
         effect##_left &= effect##_left - 1)

const char *effect_name(enum effect effect);
unsigned effect_hue(enum effect effect);

#endif
