/* Whether a TLS connection is to be opened, and with what certificate. Each reason is a constant
 * that says why not, and names the remedy. */
#ifndef SNAG_CONTROL_RELAY_TLS_VERDICT_H
#define SNAG_CONTROL_RELAY_TLS_VERDICT_H

#include "control/relay/bridge.h"
#include "core/protocols/hello.h"

#include <openssl/x509.h>

/* By the ClientHello alone. NULL if the server is to be asked. */
const char *verdict_on_hello(const struct bridge *bridge, const struct hello *hello);

struct verdict {
    const char *reason; /* or NULL */
    bool is_own;        /* the certificate of --tls-cert is to be presented */
    bool is_unsigned;   /* a leaf that fails every program that verifies */
};

/* By the server's chain. Fills `links` as trust_vouch does. */
struct verdict verdict_on_server(const struct bridge *bridge, STACK_OF(X509) * chain,
                                 STACK_OF(X509) * links);

enum lesson {
    LESSON_CLIENT_CERTIFICATE,
    LESSON_OTHER_CERTIFICATE,
    LESSON_VERIFIES,
    LESSON_BINDS,
    LESSONS
};

/* Returns the reason for which all relays pass later connections to that server, at once. */
const char *verdict_learn(const struct bridge *bridge, enum lesson lesson);

#endif
