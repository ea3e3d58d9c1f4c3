/* Has each connection rule drawn once for a connection, however many processes look at it.
 *
 * Those are the processes that share the socket, and the daemon when it stands in for one that is
 * asleep. Whoever comes first draws, and writes the outcome on the board for the others. */
#ifndef SNAG_CORE_RULES_LEDGER_H
#define SNAG_CORE_RULES_LEDGER_H

#include "core/rules/plan.h"

/* Adds the rule's firing to the plan, if it fires. `since_ns` is for a draw that is made now. */
void ledger_draw(struct plan *plan, const struct rule *rule, uint64_t since_ns, bool is_dialling);

#endif
