/* The commands' way to a running daemon: the API of docs/api.md, over its Unix socket or TCP. With
 * several URLs, the command goes on in a process for each, from its first request.
 *
 * A command makes a request or two and ends, so a failure here is told to the user and exits: with
 * EXIT_USAGE if the daemon calls the request bad, and otherwise with EXIT_FAILURE. */
#ifndef SNAG_CONTROL_CLI_CLIENT_H
#define SNAG_CONTROL_CLI_CLIENT_H

#include "control/usage/options.h"

#include <jansson.h>
#include <stdio.h>

struct client {
    const char *socket; /* --socket, or NULL */
    struct option_list urls;
    const char *token;
    bool is_patient; /* the daemon may take long to answer */
    bool json;       /* --json */
};

/* Rows for a command's table of options. */
struct option_spec client_socket_option(struct client *client);
struct option_spec client_json_option(struct client *client);

/* clang-format off */
#define CLIENT_OPTIONS(client)                                                                     \
    client_socket_option(client),                                                                  \
    {"url", "URL", "a daemon on TCP instead (default: $SNAG_URL); may repeat",                     \
     .list = &(client)->urls},                                                                     \
    {"token", "T", "its token (default: $SNAG_TOKEN)", .value = &(client)->token}
/* clang-format on */

/* --socket, else SNAG_SOCKET, else the one daemon that runs, else the default. For free(). Exits
 * if several run and none is named. */
char *client_find_socket(const struct client *client);

/* The decoded answer, as a new reference: JSON null if it has no body. Takes over `body`, which
 * may be NULL. */
json_t *client_call(const struct client *client, const char *method, const char *route,
                    json_t *body);

/* The further variables that the daemon wants for a program that this process starts. A new
 * reference. */
json_t *client_variables(const struct client *client);

/* Says so if the master switch is off, after a change that was meant to bring faults. */
void client_warn_if_off(const struct client *client);

/* The body of a GET as it arrives, with no time limit. For fclose(). */
FILE *client_stream(const struct client *client, const char *route);

/* `prefix` and then `name`, escaped as one segment of a route. For free(). */
char *client_route(const char *prefix, const char *name);

#endif
