/* From the path of one request to a glob that finds the same request in the next run. */
#ifndef SNAG_CONTROL_HUNT_ROUTE_H
#define SNAG_CONTROL_HUNT_ROUTE_H

#include "core/shared/board.h"

#include <jansson.h>

/* The path of an EVENT_REQUEST, without scheme, host or query. For free(). */
char *route_path(const struct event *request);

/* Segments that look like ids or hold a secret become `*`, and characters that a glob or a list
 * would misread become `?`. For free(). */
char *route_glob(const struct event *request, const json_t *secrets);

#endif
