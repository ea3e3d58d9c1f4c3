/* The variables through which a program that no hook can reach comes to trust snag.
 *
 * Each names a copy of what the program would have trusted, with a warrant added. The copies lie in
 * a folder that anyone may read, since a program may change its user. Relays find the originals
 * there too, as files with the ending below. */
#ifndef SNAG_CONTROL_TLS_VARIABLES_H
#define SNAG_CONTROL_TLS_VARIABLES_H

#include "control/tls/settings.h"

#include <jansson.h>

#define ORIGINAL_ENDING ".original"

/* Makes the folder, and notes it in the settings. False, with errno set, on failure. */
bool variables_open_folder(struct tls_settings *settings);

/* With `is_in_use`, each copy becomes a link to its original: a program that is started later with
 * the same variables must still find its trust. */
void variables_close_folder(const struct tls_settings *settings, bool is_in_use);

/* Those of this process's variables that bear on trust, with absolute paths. A new reference. */
json_t *variables_of_caller(void);

/* What is to be set for a caller that has those. A new reference, or NULL with errno set. */
json_t *variables_for(const struct tls_settings *settings, const json_t *given);

#endif
