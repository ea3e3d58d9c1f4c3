/* What a hunt tests, and how it is judged. */
#ifndef SNAG_CONTROL_HUNT_SUBJECT_H
#define SNAG_CONTROL_HUNT_SUBJECT_H

#include "control/hunt/origin.h"
#include "control/launcher/services.h"
#include "control/openapi/description.h"

#include <jansson.h>

/* As they were typed. */
struct workload_options {
    const char *openapi, *browse, *base_url, *loading_time;
    bool mutates_spec;
    struct option_list header_names, skipped_oracles, origins;
};

/* clang-format off */
#define WORKLOAD_OPTION_SPECS(asked)                                                               \
    {"openapi", "FILE", "instead of CMD, send requests made from this description",                \
     .value = &(asked)->openapi},                                                                  \
    {"mutate-spec", NULL, "also mutate it; the server loads each case's copy from $SNAG_OPENAPI",  \
     .flag = &(asked)->mutates_spec},                                                              \
    {"browse", "PATH", "instead of CMD, take journeys through this page in Chromium",              \
     .value = &(asked)->browse},                                                                   \
    {"base-url", "URL", "where those two send requests (default: the --server, on loopback)",      \
     .value = &(asked)->base_url},                                                                 \
    {"allow-origin", "URL", "let the page load from this origin too; may repeat",                  \
     .list = &(asked)->origins},                                                                   \
    {"loading-time", "DURATION", "how long a loading indicator may stay (default: 5s)",            \
     .value = &(asked)->loading_time},                                                             \
    {"skip-oracle", "NAMES", "switch these oracles of --openapi or --browse off; may repeat",      \
     .list = &(asked)->skipped_oracles}
/* clang-format on */

struct subject {
    const struct workload *workload;
    json_t *command; /* its arguments, as strings; none for a workload with actions */
    json_t *server;  /* a shell command, or NULL */
    json_t *oracles; /* shell commands */
    uint64_t case_time_ns;
    bool is_relayed;   /* the faults come from the relay, and not the shim */
    bool is_forced;    /* the program is not examined first */
    bool keeps_engine; /* likewise, but its services are */
    struct tls_options tls;
    struct service_options services;
    struct workload_options asked;
    json_t *option_words; /* into which those three point, if it is from a finding */

    /* For a workload with actions. */
    struct origin base;
    json_t *headers; /* values by name */
    json_t *secrets; /* borrowed */
    struct description *description;
    char *browser;
    uint64_t loading_ns;
};

static inline bool subject_starts_servers(const struct subject *subject)
{
    return subject->server || subject->services.commands.count;
}

/* The arguments that run a shell command. A new reference. */
json_t *subject_shell_arguments(const char *command);

/* Those of an array, which they point into. For free(). */
char **subject_vector(const json_t *arguments);

/* The value of a --header, by its name in any letter case; or NULL. */
const char *subject_header(const struct subject *subject, const char *name);

/* The second is for what a copy of the subject shares with it. */
void subject_free(struct subject *subject);
void subject_free_options(struct subject *subject);

#endif
