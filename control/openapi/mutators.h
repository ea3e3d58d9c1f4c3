/* Changes to a description that its readers must cope with. A mutation is an action, such as
 * {"mutate": "swap-type", "at": "/components/schemas/Id"}. */
#ifndef SNAG_CONTROL_OPENAPI_MUTATORS_H
#define SNAG_CONTROL_OPENAPI_MUTATORS_H

#include "control/openapi/description.h"
#include "control/util/dice.h"

/* One that bears on the operation's requests, as a new reference; or NULL. */
json_t *mutators_draw(const struct description *description, const struct operation *operation,
                      struct dice *dice);

/* A copy with those of the actions that are mutations, for description_close. NULL if one of them
 * has no place in it. */
struct description *mutators_apply(const struct description *description, const json_t *actions);

/* For free(). */
char *mutators_words(const json_t *mutation);

#endif
