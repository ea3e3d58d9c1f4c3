/* Watches a flow's first bytes for TLS and HTTP/2 that nobody has opened.
 *
 * It gives the plan the server's name, for `sni`, and veils the connection. It holds nothing back:
 * a server cannot answer a part of a ClientHello. */
#ifndef SNAG_CORE_PROTOCOLS_GREETING_H
#define SNAG_CORE_PROTOCOLS_GREETING_H

#include "core/protocols/hello.h"
#include "core/rules/plan.h"

/* How often a client may send before its ClientHello, as it does for STARTTLS or a proxy. */
#define GREETING_TURNS 8

struct greeting {
    uint8_t turns_left;    /* 0 once it is over */
    struct buffer records; /* of a ClientHello that is not whole */
};

struct greeting_news {
    bool is_news;         /* the plan has changed, and the connection is TLS or HTTP/2 */
    uint64_t early_bytes; /* of the ClientHello, which passed before these */
};

void greeting_open(struct greeting *greeting, const struct plan *plan);
void greeting_close(struct greeting *greeting);

/* Call before the layers get the bytes. It veils all but messages, and leaves those to the caller:
 * `contains` may find its text in a ClientHello. */
struct greeting_news greeting_watch(struct greeting *greeting, struct plan *plan,
                                    enum direction direction, struct text bytes);

#endif
