#include "control/tls/anchors.h"

#include "control/util/memory.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#define DER_SEQUENCE "\x30"
#define LEAST_SECURITY_LEVEL 2 /* Debian's: no SHA-1, and no key under 2,048 bits */
#define CANDIDATES_MAX 64

void anchors_add(struct anchors *anchors, struct text der)
{
    anchors->items = must(reallocarray(anchors->items, anchors->count + 1, sizeof *anchors->items));
    anchors->items[anchors->count++] =
        (struct anchor){memcpy(allocate(der.size, 1), der.data, der.size), der.size, NULL};
}

void anchors_seal(struct anchors *anchors)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    EVP_DigestInit(context, EVP_sha256());
    for (size_t i = 0; i < anchors->count; i++)
        EVP_DigestUpdate(context, anchors->items[i].der, anchors->items[i].size);
    EVP_DigestFinal(context, digest, NULL);
    EVP_MD_CTX_free(context);
    OPENSSL_buf2hexstr_ex(anchors->digest, sizeof anchors->digest, NULL, digest,
                          sizeof anchors->digest / 2, '\0');
}

static bool holds(struct text der, const unsigned char *part, size_t size)
{
    return size && memmem(der.data, der.size, part, size);
}

static bool has_key_of(struct text der, X509 *certificate)
{
    const ASN1_BIT_STRING *key = certificate ? X509_get0_pubkey_bitstr(certificate) : NULL;
    return key && holds(der, ASN1_STRING_get0_data(key), (size_t)ASN1_STRING_length(key));
}

struct anchors anchors_read(struct text file, X509 *own_ca)
{
    struct anchors anchors = {0};
    BIO *in = must(BIO_new_mem_buf(file.data ?: "", (int)file.size));
    char *kind;
    char *headers;
    unsigned char *data;
    for (long size; PEM_read_bio(in, &kind, &headers, &data, &size);) {
        struct text der = {(char *)data, (size_t)size};
        anchors.has_key |= strstr(kind, "PRIVATE KEY") != NULL;
        if (has_key_of(der, own_ca))
            anchors.has_warrant = true;
        else if (strstr(kind, "CERTIFICATE") && !strstr(kind, "REQUEST"))
            anchors_add(&anchors, der);
        OPENSSL_free(kind);
        OPENSSL_free(headers);
        OPENSSL_clear_free(data, der.size);
    }
    BIO_free(in);
    if (!anchors.count && text_begins(file, TEXT(DER_SEQUENCE))) {
        anchors_add(&anchors, file);
        anchors.is_der = true;
    }
    ERR_clear_error();
    anchors_seal(&anchors);
    return anchors;
}

void anchors_free(struct anchors *anchors)
{
    for (size_t i = 0; i < anchors->count; i++) {
        free(anchors->items[i].der);
        X509_free(anchors->items[i].parsed);
    }
    free(anchors->items);
    *anchors = (struct anchors){0};
}

X509 *anchor_parse(struct anchor *anchor)
{
    const unsigned char *der = anchor->der;
    return anchor->parsed = anchor->parsed ?: d2i_X509_AUX(NULL, &der, (long)anchor->size);
}

static bool is_listed(STACK_OF(X509) * list, const X509 *certificate)
{
    for (int i = 0; i < sk_X509_num(list); i++)
        if (sk_X509_value(list, i) == certificate)
            return true;
    return false;
}

static void add_issuers(struct anchors *anchors, const X509 *certificate, STACK_OF(X509) * found)
{
    const X509_NAME *issuer = X509_get_issuer_name(certificate);
    const unsigned char *name = NULL;
    size_t size = 0;
    X509_NAME_get0_der(issuer, &name, &size);
    for (size_t i = 0; i < anchors->count; i++) {
        struct anchor *anchor = &anchors->items[i];
        X509 *candidate = holds((struct text){(char *)anchor->der, anchor->size}, name, size)
                              ? anchor_parse(anchor)
                              : NULL;
        if (candidate && X509_NAME_cmp(X509_get_subject_name(candidate), issuer) == 0 &&
            !is_listed(found, candidate))
            sk_X509_push(found, candidate);
    }
}

int anchors_verify(struct anchors *anchors, STACK_OF(X509) * more, STACK_OF(X509) * chain)
{
    STACK_OF(X509) *trusted = must(sk_X509_new_null());
    for (int i = 0; i < sk_X509_num(chain); i++)
        add_issuers(anchors, sk_X509_value(chain, i), trusted);
    for (int i = 0; i < sk_X509_num(trusted) && i < CANDIDATES_MAX; i++)
        add_issuers(anchors, sk_X509_value(trusted, i), trusted);
    for (int i = 0; i < sk_X509_num(more); i++)
        sk_X509_push(trusted, sk_X509_value(more, i));

    X509_STORE_CTX *context = must(X509_STORE_CTX_new());
    int result = X509_V_ERR_UNSPECIFIED;
    if (X509_STORE_CTX_init(context, NULL, sk_X509_value(chain, 0), chain)) {
        X509_STORE_CTX_set0_trusted_stack(context, trusted);
        X509_STORE_CTX_set_default(context, "ssl_server");
        X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(context), LEAST_SECURITY_LEVEL);
        result = X509_verify_cert(context) == 1 ? X509_V_OK
                                                : X509_STORE_CTX_get_error(context) ?: result;
    }
    X509_STORE_CTX_free(context);
    sk_X509_free(trusted);
    ERR_clear_error();
    return result;
}
