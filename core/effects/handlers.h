/* The handler of each effect, which its own file defines as NAME_effect.
 *
 * They are declared from the table, so a handler of the wrong class fails to compile, and a missing
 * one fails to link. */
#ifndef SNAG_CORE_EFFECTS_HANDLERS_H
#define SNAG_CORE_EFFECTS_HANDLERS_H

#include "core/rules/unit.h"

#define HANDLER_OF_SHAPER struct shaper
#define HANDLER_OF_CUTTER struct no_handler
#define HANDLER_OF_DIALLER struct dialler
#define HANDLER_OF_ANSWERER struct answerer
#define HANDLER_OF_HEAD_EDITOR struct head_editor
#define HANDLER_OF_BODY_EDITOR struct body_editor
#define HANDLER_OF_FRAMER struct no_handler
#define HANDLER_OF_HANDSHAKER struct no_handler
#define HANDLER_OF_RESOLVER struct no_handler

#define DECLARE_HANDLER(arg, NAME, name, class, ...) extern const HANDLER_OF_##class name##_effect;
EFFECT_TABLE(DECLARE_HANDLER, )

/* Fills an array with the handlers of one type, by effect. The others are NULL. */
/* clang-format off */
#define HANDLER_IF(type, NAME, name, ...)                                                          \
    [EFFECT_##NAME] = _Generic(&name##_effect, const struct type *: &name##_effect, default: NULL),
/* clang-format on */
#define HANDLERS(type) EFFECT_TABLE(HANDLER_IF, type)

#endif
