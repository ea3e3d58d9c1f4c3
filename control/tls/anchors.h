/* The certificates of a trust file, and whether a server is good by them.
 *
 * OpenSSL 3.0 takes tens of milliseconds to parse a machine's bundle, so each certificate stays in
 * DER until a chain names it. */
#ifndef SNAG_CONTROL_TLS_ANCHORS_H
#define SNAG_CONTROL_TLS_ANCHORS_H

#include "core/base/text.h"

#include <openssl/x509.h>

#define TRUST_FILE_MAX_BYTES (16 << 20)
#define ANCHORS_DIGEST_BYTES 65

struct anchor {
    unsigned char *der;
    size_t size;
    X509 *parsed; /* or NULL */
};

struct anchors {
    struct anchor *items;
    size_t count;
    bool has_key;
    bool has_warrant; /* which is left out */
    bool is_der;
    char digest[ANCHORS_DIGEST_BYTES]; /* of the certificates, in hexadecimal */
};

/* Reads PEM, or one certificate in DER. Leaves out those that `own_ca` has made, if not NULL. */
struct anchors anchors_read(struct text file, X509 *own_ca);
void anchors_add(struct anchors *anchors, struct text der);
void anchors_seal(struct anchors *anchors); /* after the last is added */
void anchors_free(struct anchors *anchors);

/* It stays the anchor's. NULL if it is damaged. */
X509 *anchor_parse(struct anchor *anchor);

/* X509_V_OK, or what is wrong with the chain, names aside. `more` is trusted too, if not NULL. */
int anchors_verify(struct anchors *anchors, STACK_OF(X509) * more, STACK_OF(X509) * chain);

#endif
