/* JSON for the values that several routes share. Each result is a new reference. */
#ifndef SNAG_CONTROL_DAEMON_RENDER_H
#define SNAG_CONTROL_DAEMON_RENDER_H

#include "core/shared/board.h"

#include <jansson.h>
#include <netinet/in.h>

#define ENDPOINT_TEXT_BYTES (INET6_ADDRSTRLEN + sizeof "[]:65535")

/* Any bytes, as text_printable writes them. */
json_t *render_text(const char *text);

json_t *render_name(const char *name); /* null if it is empty */
json_t *render_count(uint64_t count);

/* {"up": ..., "down": ...} */
json_t *render_bytes(const uint64_t bytes[DIRECTIONS]);

/* An address that is not known, or does not apply, is empty. */
struct ends_text {
    const char *side;
    const char *engine;
    const char *protocol;
    char peer[ENDPOINT_TEXT_BYTES];
    char local[ENDPOINT_TEXT_BYTES];
};

struct ends_text render_ends_text(const struct endpoints *ends);

/* Adds those, `decrypted`, and on TCP `port`. */
void render_endpoints(json_t *object, const struct endpoints *ends);

/* One line, for free(). */
char *render_line(const json_t *value);

#endif
