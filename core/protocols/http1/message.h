/* What a head says of its message, and the limits on what is held of one. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_MESSAGE_H
#define SNAG_CORE_PROTOCOLS_HTTP1_MESSAGE_H

#include "core/rules/rule.h"

#define HEAD_MAX_BYTES (128U << 10)
#define BODY_MAX_BYTES (32U << 20) /* for an edit or a search that needs it whole */

#define REASON_NOT_HTTP "the connection does not carry HTTP/1.x"
#define REASON_BAD_REQUEST_LINE                                                                    \
    "a request line is not valid HTTP/1.x, so the rest of the connection passes unchanged"
#define REASON_LONG_HEAD "the head is longer than 128 KiB"
#define REASON_LONG_BODY "the body is longer than 32 MiB, the limit for holding one whole"
#define REASON_NO_MEMORY "out of memory"
#define REASON_FLUSHED "held bytes had to be let go before the message was complete"

#define GRPC_CONTENT_TYPE TEXT("application/grpc")

enum framing {
    FRAMING_NONE, /* no body can follow */
    FRAMING_LENGTH,
    FRAMING_CHUNKED,
    FRAMING_CLOSE,
};

/* The methods that change how a response is framed. */
enum method { METHOD_OTHER, METHOD_HEAD, METHOD_CONNECT };

struct message {
    enum framing framing;
    enum method method; /* of a response: that of its request */
    uint64_t size;      /* of the body, or NEVER if the head does not say */
    uint16_t status;    /* 0 in a request */
    bool is_http_1_0;
    bool keeps_alive;
    bool upgrades; /* a request asks for, or a response begins, another protocol */
};

static inline bool status_has_body(uint16_t status)
{
    return status >= 200 && status != 204 && status != 304;
}

/* A 205 is framed like any response, but is empty. */
static inline bool status_has_content(uint16_t status)
{
    return status_has_body(status) && status != 205;
}

/* Whether a final response is still to come. */
static inline bool status_is_interim(uint16_t status)
{
    return status / 100 == 1 && status != 101;
}

#endif
