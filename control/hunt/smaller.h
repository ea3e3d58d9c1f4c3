/* The ways to make a JSON value smaller, those that take away most first. */
#ifndef SNAG_CONTROL_HUNT_SMALLER_H
#define SNAG_CONTROL_HUNT_SMALLER_H

#include <jansson.h>

/* Way number `way`, as a new reference that shares its parts with the value; or NULL after the
 * last. Taking ways one after another always comes to an end. */
json_t *smaller_value(const json_t *value, size_t way);

#endif
