/* Tells TLS and HTTP/2 by their first bytes, and reads a ClientHello. */
#ifndef SNAG_CORE_PROTOCOLS_HELLO_H
#define SNAG_CORE_PROTOCOLS_HELLO_H

#include "core/base/text.h"
#include "core/rules/rule.h"

#define HELLO_MAX_BYTES (64 << 10)
#define SERVER_NAME_BYTES 256
#define OPENER_BYTES 12 /* enough for opener_of to tell a connection's start */

enum opener {
    OPENER_OTHER,
    OPENER_HELLO,
    OPENER_RECORD,   /* any other record of TLS */
    OPENER_HTTP2,    /* either side's preface */
    OPENER_FRAMES,   /* a later request in HTTP/2, which only all of the bytes can show */
    OPENER_CONNECT,  /* a request for a tunnel */
    OPENER_POSTGRES, /* a request for encryption */
};

/* What the bytes that a sender has sent at once begin with. */
enum opener opener_of(enum direction direction, struct text bytes);

/* Whether a connection that begins so is for the relay to open: with TLS, or with none. */
static inline bool opener_leads_to_tls(enum opener opener, enum side side)
{
    return opener == OPENER_HELLO || opener == OPENER_POSTGRES ||
           (opener == OPENER_CONNECT && side == SIDE_CLIENT);
}

static inline bool opener_is_multiplexed(enum opener opener)
{
    return opener == OPENER_HTTP2;
}

/* The texts are lists as they are on the wire, without their sizes. */
struct hello {
    char name[SERVER_NAME_BYTES]; /* empty if there is none */
    struct text ciphers;
    struct text groups;
    struct text protocols;
    uint16_t lowest_version; /* or 0 */
    uint16_t highest_version;
    bool resumes;
};

static inline bool hello_is_of_web(const struct hello *hello)
{
    return text_mentions(hello->protocols, TEXT("\x08http/1.")) ||
           text_mentions(hello->protocols, TEXT("\x02h2"));
}

enum hello_outcome { HELLO_PARTIAL, HELLO_WHOLE, HELLO_INVALID };

/* Reads the ClientHello with which `records` begin. Its pieces are joined in `message`, into which
 * the texts of `hello` point. */
enum hello_outcome hello_read(struct hello *hello, struct text records, struct buffer *message);

#endif
