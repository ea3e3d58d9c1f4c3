/* Who talks to whom. */
#ifndef SNAG_CORE_SHARED_ENDPOINTS_H
#define SNAG_CORE_SHARED_ENDPOINTS_H

#include "core/rules/rule.h"

enum engine { ENGINE_SHIM, ENGINE_RELAY };

/* What a connection is known to carry. Once it is decrypted, that is what is inside. */
enum wire_protocol {
    WIRE_UNKNOWN,
    WIRE_TLS,
    WIRE_HTTP1,
    WIRE_HTTP2,
    WIRE_REDIS,
    WIRE_POSTGRES,
    WIRES
};

struct endpoints {
    struct address peer;  /* TCP only */
    struct address local; /* the same, once the port at this end is known */
    uint16_t port;        /* the server's; 0 on a Unix socket */
    uint16_t client_port; /* 0 where not known */
    uint16_t peer_node;   /* 0 until a rule has asked, and found one */
    uint8_t side;         /* SIDE_SERVER or SIDE_CLIENT */
    uint8_t engine;
    bool is_unix;
    uint8_t wire;
    uint8_t is_greeted; /* its ClientHello has been read */
    uint8_t is_decrypted;
    uint8_t
        is_stub; /* `connect=accept`: the socket is connected to itself, and must be sent nothing */
};

/* Both are for TCP. `own` may be all zero. */
void endpoints_set_peer(struct endpoints *ends, const struct socket_address *peer);
void endpoints_set_local(struct endpoints *ends, const struct socket_address *own);

bool endpoints_are_on_one_machine(const struct endpoints *ends);

#endif
