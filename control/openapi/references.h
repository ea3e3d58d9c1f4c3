/* Reads a description's files into one tree, and checks its references and its schemas' keywords.
 */
#ifndef SNAG_CONTROL_OPENAPI_REFERENCES_H
#define SNAG_CONTROL_OPENAPI_REFERENCES_H

#include <jansson.h>

/* A new reference, or NULL and a `problem` for free(). */
json_t *references_read_file(const char *path, char **problem);

/* What `root` takes from other files is copied into it, so that every `$ref` then begins with `#`
 * and leads somewhere. NULL, or else the first problem with its place, for free(). */
char *references_resolve(json_t *root, const char *path);

/* What such a reference names, or NULL. */
json_t *references_target(const json_t *root, const char *reference);

#endif
