/* Daemons that are steered over TCP, as --url and SNAG_URL name them. */
#ifndef SNAG_CONTROL_CLI_REMOTE_H
#define SNAG_CONTROL_CLI_REMOTE_H

#include "control/usage/options.h"
#include "control/util/host_port.h"

#define ENV_URL "SNAG_URL"
#define ENV_TOKEN "SNAG_TOKEN"
#define REMOTES_MAX 256

struct remote {
    char *url;             /* http://HOST:PORT, with no token */
    const char *authority; /* in that */
    struct host_port place;
    char *token;
};

/* Those of `urls`, or with none those of SNAG_URL, each once. They last until the program ends.
 * Exits with a usage error if one is bad, or has no token. */
const struct remote *remotes_read(const struct option_list *urls, const char *token, size_t *count);

/* A socket that is connected, and gives up after that long. Says why not, and exits. */
int remote_dial(const struct remote *remote, int patience_s);

#endif
