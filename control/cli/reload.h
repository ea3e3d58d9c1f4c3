/* Reading the rules of a daemon's options again: at SIGHUP, and under --watch when -c FILE changes.
 */
#ifndef SNAG_CONTROL_CLI_RELOAD_H
#define SNAG_CONTROL_CLI_RELOAD_H

#include "control/cli/rule_options.h"
#include "control/daemon/daemon.h"

#include <sys/stat.h>

struct reload {
    const struct rule_options *options;
    bool keeps_seed;       /* --seed was given */
    json_t *document;      /* as last read */
    struct stat read_file; /* when it was read, and at the last look */
    struct stat seen_file;
    unsigned steady_looks;
};

/* Reads them for the first time. False, with a message, if they are bad. */
bool reload_begin(struct reload *reload, const struct rule_options *options, bool keeps_seed);

/* Why the file could not be read a second time, or NULL. */
const char *reload_obstacle(const struct rule_options *options);

/* If they are bad, the rules stay as they were, and that is reported. */
void reload_now(struct reload *reload, struct daemon *daemon);

/* For a timer of RELOAD_LOOK_NS: reloads a file that has changed, once it has stopped changing. */
#define RELOAD_LOOK_NS (100 * NS_PER_MS)
void reload_look(struct reload *reload, struct daemon *daemon);

#endif
