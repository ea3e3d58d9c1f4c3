/* The warden: the parent of a --service, of a named run, or of a run that is attached and relayed.
 *
 * It carries out the orders of control/daemon/wardens.h, one at a time. A service ends when its tie
 * closes, however the daemon ended. A run goes on without the daemon, and ends as its command does,
 * as if the warden had been replaced by that. */
#ifndef SNAG_CONTROL_LAUNCHER_WARDEN_H
#define SNAG_CONTROL_LAUNCHER_WARDEN_H

#include "control/launcher/family.h"

#include <stdint.h>

/* Holds the name whose warden is above, so that a `snag run` that inherits it is no second one. */
#define ENV_WARDEN "SNAG_WARDEN"

struct ward {
    struct launch launch;
    const char *name;        /* or NULL, and then nobody gives orders */
    const char *socket_path; /* of the daemon, for a run */
    int service_fd;          /* the tie of a service, or -1 */
    const char *ready;       /* a shell command, or NULL: it is ready once it listens */
    uint64_t ready_ns;
    bool stays; /* for what the command leaves behind */
    bool is_quiet;
};

/* Returns the status to exit with. */
int warden_run(const struct ward *ward);

/* The arguments with which another process of snag does that, and the command that takes them. The
 * first is for launcher_free. */
char **warden_arguments(const struct ward *ward);
int warden_command(int argc, char **argv);

#endif
