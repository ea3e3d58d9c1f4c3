/* The run's CA, and the certificates that it makes.
 *
 * No program is made to trust that CA itself, or it would accept every server that any program
 * trusts. Each trust file gets a *warrant* instead: a CA of its own, with the same key. A chain
 * leads to a warrant only if the real server is good by that file. */
#ifndef SNAG_CONTROL_TLS_AUTHORITY_H
#define SNAG_CONTROL_TLS_AUTHORITY_H

#include <openssl/x509.h>
#include <stdbool.h>

struct authority {
    EVP_PKEY *key;
    X509 *certificate;
};

void authority_make(struct authority *authority);
void authority_clear(struct authority *authority);

/* Each result is for X509_free, or EVP_PKEY_free. */
EVP_PKEY *authority_new_key(void);

/* The warrant for the trust file with that digest. */
X509 *authority_warrant(const struct authority *authority, const char *digest);

/* The CA or a warrant once more, as issued by another warrant. */
X509 *authority_cross(const struct authority *authority, X509 *subject, X509 *issuer);

enum leaf_flaw { LEAF_EXPIRED = 1, LEAF_MISNAMED = 2, LEAF_UNSIGNED = 4 };

/* A certificate for `key` with the names and dates of `real`, but for its `flaws`. */
X509 *authority_leaf(const struct authority *authority, const X509 *real, EVP_PKEY *key,
                     unsigned flaws);

/* What a real server of that name or address might present, for authority_leaf. */
X509 *authority_likeness(const struct authority *authority, const char *name);

/* For free(). */
char *authority_pem(X509 *certificate, bool is_for_openssl);

#endif
