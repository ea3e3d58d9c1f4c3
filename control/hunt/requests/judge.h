/* The oracles of a request's answer. Each gives NULL, or what is wrong, for free(). */
#ifndef SNAG_CONTROL_HUNT_REQUESTS_JUDGE_H
#define SNAG_CONTROL_HUNT_REQUESTS_JUDGE_H

#include "control/hunt/requests/letter.h"

/* A 5xx, or no whole answer. */
char *judge_failure(const struct reply *reply);

/* A status that calls the request invalid. */
char *judge_refusal(const struct description *description, const struct operation *operation,
                    const struct reply *reply);

/* A response that breaks what the description says of it. */
char *judge_response(const struct description *description, const struct operation *operation,
                     const struct reply *reply);

/* Sends the letter again, in its own delivery, and as often as it takes to be sure whether that
 * changes the answer. `whole` is the answer so far. */
char *judge_delivery(const struct letter *letter, const struct reply *whole);

#endif
