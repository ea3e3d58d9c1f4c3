/* Java's trust stores. A copy is always in the form JKS, which Java also takes for PKCS12. */
#ifndef SNAG_CONTROL_TLS_KEYSTORE_H
#define SNAG_CONTROL_TLS_KEYSTORE_H

#include "control/tls/anchors.h"

/* If the file holds trusted certificates alone, and that is its password or it needs none, gives
 * them, and puts all of a JKS but its digest in `store`. */
bool keystore_read(struct text file, const char *password, struct anchors *anchors,
                   struct buffer *store);

/* Adds one more, and the digest. */
void keystore_finish(struct buffer *store, X509 *certificate, const char *password);

#endif
