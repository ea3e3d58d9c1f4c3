/* What a hunt tests, and how it is judged. */
#ifndef SNAG_CONTROL_HUNT_SUBJECT_H
#define SNAG_CONTROL_HUNT_SUBJECT_H

#include "control/launcher/services.h"

#include <jansson.h>

struct subject {
    json_t *command; /* its arguments, as strings */
    json_t *server;  /* a shell command, or NULL */
    json_t *oracles; /* shell commands */
    uint64_t case_time_ns;
    bool is_relayed;   /* the faults come from the relay, and not the shim */
    bool is_forced;    /* the program is not examined first */
    bool keeps_engine; /* likewise, but its services are */
    struct tls_options tls;
    struct service_options services;
    json_t *option_words; /* into which those two point, if it is from a finding */
};

/* The arguments that run a shell command. A new reference. */
json_t *subject_shell_arguments(const char *command);

/* Those of an array, which they point into. For free(). */
char **subject_vector(const json_t *arguments);

/* The second is for what a copy of the subject shares with it. */
void subject_free(struct subject *subject);
void subject_free_options(struct subject *subject);

#endif
