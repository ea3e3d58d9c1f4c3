/* The relay's two TLS sessions for one connection. Each is set to do what the real end would. */
#ifndef SNAG_CONTROL_RELAY_TLS_SESSIONS_H
#define SNAG_CONTROL_RELAY_TLS_SESSIONS_H

#include "core/protocols/hello.h"

#include <openssl/ssl.h>

SSL_CTX *sessions_context(void);

/* Has it offer the server what the client's hello does. */
void session_as_client(SSL *ssl, const struct hello *hello);

/* Has it choose for the client what the server has chosen in `real`. One of the next two follows.
 */
void session_as_server(SSL *ssl, SSL *real);

/* The certificate of --tls-cert; or else one like that of `real`, with its `links` after it. */
void session_present_own(SSL *ssl);
void session_present_leaf(SSL *ssl, const X509 *real, unsigned flaws, STACK_OF(X509) * links);

#endif
