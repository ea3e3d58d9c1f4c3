/* A daemon in the foreground, for `run`, `daemon` and `proxy`: it announces itself, logs faults,
 * and lives until it is told to stop or, if it has a command, until that has ended. */
#ifndef SNAG_CONTROL_CLI_FOREGROUND_H
#define SNAG_CONTROL_CLI_FOREGROUND_H

#include "control/cli/rule_options.h"
#include "control/daemon/daemon.h"
#include "control/launcher/services.h"
#include "control/launcher/warden.h"

struct foreground_options {
    /* With no `socket_path`: SNAG_SOCKET or the default, or, for a command, a private one if that
     * is in use. */
    struct daemon_options daemon;
    struct rule_options rules;
    struct service_options services;
    const char *name; /* of the command, if it is to have a warden */
    bool watches;
    bool quiet;
    bool strict;
    bool no_wait; /* for what the command leaves behind */

    /* What to start, or no `program` for the daemon alone. Its `environment` is set later. */
    struct launch launch;
};

/* The command, as its warden would run it. */
struct ward foreground_ward(const struct foreground_options *options);

/* Returns the status to exit with, unless a signal ended the command: then it ends us too. */
int foreground_run(const struct foreground_options *options);

#endif
