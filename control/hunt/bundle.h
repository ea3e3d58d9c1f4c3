/* A folder of results that appears whole or not at all, with a manifest of its files. */
#ifndef SNAG_CONTROL_HUNT_BUNDLE_H
#define SNAG_CONTROL_HUNT_BUNDLE_H

#include <jansson.h>
#include <stdbool.h>

/* Whether a bundle can go at `path`: nothing is there, or an empty folder, or a bundle that holds
 * no file but its own. Makes the folders above it. If not, says why. */
bool bundle_may_write(const char *path);

/* The manifest for `files`, an object from names to texts. For free(). */
char *bundle_manifest(const json_t *files, const char *digest);

/* Writes the files and their manifest. On failure, says why, and what was there stays. */
bool bundle_write(const char *path, const json_t *files, const char *digest);

#endif
