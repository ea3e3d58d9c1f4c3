/* All that a relay needs to open TLS. The daemon makes it, and gives relays a copy in memory. */
#ifndef SNAG_CONTROL_TLS_SETTINGS_H
#define SNAG_CONTROL_TLS_SETTINGS_H

#include "control/tls/authority.h"
#include "control/tls/options.h"
#include "core/shared/desk.h"

struct tls_settings {
    struct desk desk;
    struct authority authority;
    char *folder; /* of the trust files that variables name */
    char *hosts;  /* or NULL */
    char *except;
    STACK_OF(X509) * private_cas;
    STACK_OF(X509) * chain; /* of --tls-cert; empty without it */
    EVP_PKEY *key;
};

/* NULL if the options fit together and their files can be used, or else why not, for free(). */
char *tls_options_problem(const struct tls_options *options);

/* With a new CA, and with no folder yet. NULL, with a `*problem` for free(), on failure. */
struct tls_settings *tls_settings_make(const struct tls_options *options, char **problem);
void tls_settings_free(struct tls_settings *settings);

/* A file in memory, or -1, and the way back. */
int tls_settings_pack(const struct tls_settings *settings);
struct tls_settings *tls_settings_unpack(int fd);

/* Whether a list of globs, which may be NULL, has one that matches. */
bool tls_names_match(const char *globs, const char *name);

#endif
