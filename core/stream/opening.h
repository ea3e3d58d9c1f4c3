/* What a plan's connect effects do to the opening of its connection. */
#ifndef SNAG_CORE_STREAM_OPENING_H
#define SNAG_CORE_STREAM_OPENING_H

#include "core/effects/dial/dialler.h"
#include "core/rules/plan.h"

/* What is to become of the dial. Asking again gives the same answer while the rules stay. */
struct dial_verdict opening_judge(struct plan *plan);

/* The dial goes ahead: points `target` at the address that is to be dialled, or else marks the
 * scope as a stub's. */
void opening_redirect(struct plan *plan, struct socket_address *target);

/* A stub's socket dials its own address, which TCP completes with no listener. If `own` is no
 * address in particular, this makes it that of loopback. */
void opening_loop_back(struct socket_address *own, const struct socket_address *target);

/* Has the schedule act them out, on a connection that is established already. */
void opening_emulate(struct plan *plan);

/* The dial has succeeded: ends the firings that concerned it alone. */
void opening_finish(struct plan *plan);

#endif
