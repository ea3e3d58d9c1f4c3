/* A second connection to a server with which the relay has begun a handshake in vain, so that the
 * client can shake hands itself. The preamble is sent again, and its answer is dropped. */
#ifndef SNAG_CONTROL_RELAY_TLS_REDIAL_H
#define SNAG_CONTROL_RELAY_TLS_REDIAL_H

#include "control/relay/bridge.h"

struct redial {
    struct socket_address server;
    uint32_t last_bytes; /* of the answer so far */
};

/* Call while the first connection is sound. */
void redial_prepare(struct redial *redial, struct bridge *bridge);

/* Replaces the server's end. The second is true once that is ready, or has failed. */
void redial_begin(struct redial *redial, struct bridge *bridge);
bool redial_advance(struct redial *redial, struct bridge *bridge);

#endif
