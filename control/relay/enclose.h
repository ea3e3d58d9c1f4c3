/* Putting a new process under the filter, and saying why if that is not allowed. */
#ifndef SNAG_CONTROL_RELAY_ENCLOSE_H
#define SNAG_CONTROL_RELAY_ENCLOSE_H

#include "core/shared/attach.h"

#include <sys/types.h>

struct enclosed {
    pid_t pid;
    int traps_fd;
};

/* Runs `start` in a child that is under the filter, and returns once that has exec'd or exited.
 * Returns NULL, or else what is missing and how to grant it, for free(). */
char *enclose_child(struct enclosed *child, int (*start)(const void *context), const void *context);

/* Tries that with a child that does nothing. */
char *enclose_check(void);

/* Whether this process is under a relay already, and if so whether for the daemon at that path,
 * which may be NULL. */
enum enclosure enclose_find(const char *socket_path);

/* For a command that needs a daemon or an engine of its own: false, with a message, under a relay.
 */
bool enclose_is_absent(void);

#endif
