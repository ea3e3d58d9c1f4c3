/* TLS on one end. It sends and receives only through the end's own raw calls, so nothing blocks. */
#ifndef SNAG_CONTROL_RELAY_CIPHER_H
#define SNAG_CONTROL_RELAY_CIPHER_H

#include "core/base/text.h"

#include <openssl/ssl.h>
#include <sys/uio.h>

struct cipher {
    SSL *ssl;
    size_t (*receive)(void *end, void *buffer, size_t size); /* 0 if there is nothing for now */
    void *end;
    struct text early;    /* records that were received before, and are read first */
    struct buffer unsent; /* records that its owner is to send */
    bool has_more;        /* it may give more without receiving */
    bool is_closed;       /* by its peer's close_notify */
    bool has_failed;
    bool has_notified;
};

struct cipher *cipher_open(SSL_CTX *context, size_t (*receive)(void *, void *, size_t), void *end);

/* Takes NULL. */
void cipher_close(struct cipher *cipher);

/* Whether the handshake is complete. If not, it `has_failed` or waits for its peer. */
bool cipher_shake_hands(struct cipher *cipher);

size_t cipher_read(struct cipher *cipher, void *buffer, size_t size);

/* Both add to `unsent`. The second adds a close_notify, once. */
void cipher_write(struct cipher *cipher, const void *data, size_t size);
void cipher_notify(struct cipher *cipher);

#endif
