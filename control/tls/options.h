/* --tls and the options that go with it, for every command that starts a daemon. */
#ifndef SNAG_CONTROL_TLS_OPTIONS_H
#define SNAG_CONTROL_TLS_OPTIONS_H

#include "control/usage/options.h"

struct tls_options {
    bool is_on;
    const char *hosts; /* globs, with commas */
    const char *except;
    struct option_list ca_files;
    const char *certificate_file;
    const char *key_file;
};

/* Rows for a table of options. */
/* clang-format off */
#define TLS_OPTION_SPECS(tls)                                                                      \
    {"tls", NULL, "let rules see inside TLS and HTTP/2", .flag = &(tls)->is_on},                   \
    {"tls-hosts", "GLOBS", "open only these server names, even if they cannot be verified",        \
     .value = &(tls)->hosts},                                                                      \
    {"tls-except", "GLOBS", "leave these server names closed", .value = &(tls)->except},           \
    {"tls-ca", "FILE", "a private CA that the program trusts; may repeat",                         \
     .list = &(tls)->ca_files},                                                                    \
    {"tls-cert", "FILE", "the certificate of a server that ends TLS itself",                       \
     .value = &(tls)->certificate_file},                                                           \
    {"tls-key", "FILE", "its key", .value = &(tls)->key_file}
/* clang-format on */

#endif
