/* A client that is given several addresses for a name dials one after the other, until one answers.
 * Those dials are one *attempt*, for which each rule is drawn once.
 *
 * The dials of one attempt are of one process and port, and follow each other closely. The first
 * that repeats an address begins the next attempt. */
#ifndef SNAG_CORE_RULES_ATTEMPTS_H
#define SNAG_CORE_RULES_ATTEMPTS_H

#include "core/rules/unit.h"

struct attempt_draw {
    const struct step *step; /* or NULL */
    uint64_t ordinal;
    uint64_t since_ns;
    bool is_repeat; /* an earlier dial has drawn it */
};

/* As scope_draw, for a scope that begins its dial. */
struct attempt_draw attempts_draw(struct scope *scope, const struct rule *rule);

/* The scope's dial has succeeded. */
void attempts_end(const struct scope *scope);

#endif
