/* Turns a draw into the mutations and the requests that it stands for. */
#ifndef SNAG_CONTROL_HUNT_REQUESTS_DRAWS_H
#define SNAG_CONTROL_HUNT_REQUESTS_DRAWS_H

#include "control/hunt/requests/exchange.h"

/* The mutations among the actions, or if there are none, those of their last draw. A new
 * reference. `focus` is set to the operation that those were drawn for. */
json_t *draws_mutations(const struct description *description, const json_t *actions,
                        const char **focus);

/* Most of its requests are for `focus`, unless that is NULL. */
void draws_send(struct exchanges *exchanges, const json_t *draw, const char *focus);

#endif
