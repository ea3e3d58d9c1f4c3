/* What the rules want of one lookup of a name. Its owner fills in the scope's identity, snapshot
 * and time, and keeps the last two current. */
#ifndef SNAG_CORE_RULES_LOOKUP_H
#define SNAG_CORE_RULES_LOOKUP_H

#include "core/rules/unit.h"

struct lookup {
    struct scope scope;
    struct unit *unit; /* or NULL; for unit_release */
    bool is_stubbed;   /* `connect=accept` wants an address for the name, if there is none */
};

/* `name` is as names_spell writes it. */
void lookup_draw(struct lookup *lookup, const char *name);

struct lookup_verdict {
    uint64_t due_ns;
    const char *answer; /* that of `dns`, which lasts as long as the unit; or NULL */
};

/* Asking again gives the same answer while the rules stay. The resolver would give up after
 * `patience_ns`. */
struct lookup_verdict lookup_judge(struct lookup *lookup, uint64_t patience_ns);

/* Whether a rule that is newer than `instance` needs to see the lookups of the scope's process. */
bool lookup_is_wanted(const struct scope *scope, uint64_t instance);

/* The scope's process has a resolver that no hook sees. Reports those rules, and returns the
 * newest. */
uint64_t lookup_report_unseen(struct scope *scope, uint64_t instance, const char *reason);

#endif
