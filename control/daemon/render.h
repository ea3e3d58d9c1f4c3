/* JSON for the values that several routes share. Each result is a new reference. */
#ifndef SNAG_CONTROL_DAEMON_RENDER_H
#define SNAG_CONTROL_DAEMON_RENDER_H

#include "core/shared/board.h"

#include <jansson.h>

/* Any bytes, as text_printable writes them. */
json_t *render_text(const char *text);

json_t *render_name(const char *name); /* null if it is empty */
json_t *render_count(uint64_t count);

/* {"up": ..., "down": ...} */
json_t *render_bytes(const uint64_t bytes[DIRECTIONS]);

/* Adds `side`, and on TCP `peer` and `port`. */
void render_endpoints(json_t *object, const struct endpoints *ends);

/* One line, for free(). */
char *render_line(const json_t *value);

#endif
