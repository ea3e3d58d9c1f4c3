#include "control/tls/authority.h"

#include "control/util/memory.h"
#include "control/util/text.h"

#include <inttypes.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#define DAY_S (24L * 60 * 60)
#define CA_DAYS 3650 /* either way from now, for a program whose clock is faked */
#define WRONG_NAME "wrong-host.invalid"

EVP_PKEY *authority_new_key(void)
{
    return must(EVP_EC_gen("P-256"));
}

static uint64_t random_number(void)
{
    uint64_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}

/* Takes over `common_name`. */
static X509_NAME *name_of(char *common_name)
{
    X509_NAME *name = must(X509_NAME_new());
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_UTF8, (unsigned char *)common_name, -1, -1, 0);
    free(common_name);
    return name;
}

static void add_extension(X509 *certificate, int kind, const char *value)
{
    X509_EXTENSION *extension = must(X509V3_EXT_conf_nid(NULL, NULL, kind, value));
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

/* The CA and its warrants have one key, so they are told apart by their names. */
static ASN1_OCTET_STRING *identifier_of(const X509_NAME *name)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    X509_NAME_digest(name, EVP_sha256(), digest, NULL);
    ASN1_OCTET_STRING *identifier = must(ASN1_OCTET_STRING_new());
    ASN1_OCTET_STRING_set(identifier, digest, SHA_DIGEST_LENGTH);
    return identifier;
}

static X509 *begin(const X509_NAME *subject, EVP_PKEY *key)
{
    X509 *certificate = must(X509_new());
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_number() | 1);
    X509_set_subject_name(certificate, subject);
    X509_set_pubkey(certificate, key);
    return certificate;
}

/* Strict clients, such as Python 3.13, insist on both identifiers. */
static X509 *sign(X509 *certificate, const X509_NAME *issuer, EVP_PKEY *issuer_key)
{
    ASN1_OCTET_STRING *own = identifier_of(X509_get_subject_name(certificate));
    AUTHORITY_KEYID issuers = {.keyid = identifier_of(issuer)};
    X509_add1_ext_i2d(certificate, NID_subject_key_identifier, own, false, X509V3_ADD_APPEND);
    X509_add1_ext_i2d(certificate, NID_authority_key_identifier, &issuers, false,
                      X509V3_ADD_APPEND);
    ASN1_OCTET_STRING_free(own);
    ASN1_OCTET_STRING_free(issuers.keyid);
    X509_set_issuer_name(certificate, issuer);
    must(X509_sign(certificate, issuer_key, EVP_sha256()) > 0 ? certificate : NULL);
    return certificate;
}

static void set_days(X509 *certificate, long first, long last)
{
    X509_gmtime_adj(X509_getm_notBefore(certificate), first * DAY_S);
    X509_gmtime_adj(X509_getm_notAfter(certificate), last * DAY_S);
}

static X509 *make_ca(EVP_PKEY *key, const X509_NAME *subject, const X509_NAME *issuer)
{
    X509 *certificate = begin(subject, key);
    set_days(certificate, -CA_DAYS, CA_DAYS);
    add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE");
    add_extension(certificate, NID_key_usage, "critical,keyCertSign,cRLSign");
    return sign(certificate, issuer, key);
}

void authority_make(struct authority *authority)
{
    X509_NAME *name = name_of(text_printf("snag CA %016" PRIx64, random_number()));
    authority->key = authority_new_key();
    authority->certificate = make_ca(authority->key, name, name);
    X509_NAME_free(name);
}

void authority_clear(struct authority *authority)
{
    EVP_PKEY_free(authority->key);
    X509_free(authority->certificate);
}

X509 *authority_warrant(const struct authority *authority, const char *digest)
{
    char own[32] = "";
    X509_NAME_get_text_by_NID(X509_get_subject_name(authority->certificate), NID_commonName, own,
                              sizeof own);
    X509_NAME *name = name_of(text_printf("%s for %.32s", own, digest));
    X509 *warrant = make_ca(authority->key, name, name);
    X509_NAME_free(name);
    return warrant;
}

X509 *authority_cross(const struct authority *authority, X509 *subject, X509 *issuer)
{
    return make_ca(authority->key, X509_get_subject_name(subject), X509_get_subject_name(issuer));
}

X509 *authority_leaf(const struct authority *authority, const X509 *real, EVP_PKEY *key,
                     unsigned flaws)
{
    X509_NAME *wrong = name_of(text_printf(WRONG_NAME));
    X509 *leaf = begin(flaws & LEAF_MISNAMED ? wrong : X509_get_subject_name(real), key);
    X509_NAME_free(wrong);
    int names_at = X509_get_ext_by_NID(real, NID_subject_alt_name, -1);
    if (flaws & LEAF_MISNAMED)
        add_extension(leaf, NID_subject_alt_name, "DNS:" WRONG_NAME);
    else if (names_at >= 0)
        X509_add_ext(leaf, X509_get_ext(real, names_at), -1);
    X509_set1_notBefore(leaf, X509_get0_notBefore(real));
    X509_set1_notAfter(leaf, X509_get0_notAfter(real));
    if (flaws & LEAF_EXPIRED)
        set_days(leaf, -2, -1);
    add_extension(leaf, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(leaf, NID_key_usage, "critical,digitalSignature");
    add_extension(leaf, NID_ext_key_usage, "serverAuth");
    if (!(flaws & LEAF_UNSIGNED))
        return sign(leaf, X509_get_subject_name(authority->certificate), authority->key);
    X509_NAME *nobody = name_of(text_printf("snag untrusted issuer"));
    sign(leaf, nobody, key);
    X509_NAME_free(nobody);
    return leaf;
}

/* The name is from the wire, so it is not put through OpenSSL's language for extensions. */
X509 *authority_likeness(const struct authority *authority, const char *name)
{
    X509_NAME *subject = name_of(text_printf("snag stub"));
    X509 *likeness = begin(subject, authority->key);
    GENERAL_NAMES *names = must(GENERAL_NAMES_new());
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(name);
    sk_GENERAL_NAME_push(names, must(a2i_GENERAL_NAME(NULL, NULL, NULL,
                                                      address ? GEN_IPADD : GEN_DNS, name, false)));
    X509_add1_ext_i2d(likeness, NID_subject_alt_name, names, false, X509V3_ADD_APPEND);
    X509_set1_notBefore(likeness, X509_get0_notBefore(authority->certificate));
    X509_set1_notAfter(likeness, X509_get0_notAfter(authority->certificate));
    sign(likeness, subject, authority->key);
    ASN1_OCTET_STRING_free(address);
    GENERAL_NAMES_free(names);
    X509_NAME_free(subject);
    return likeness;
}

/* OpenSSL takes a TRUSTED CERTIFICATE into its trust, and leaves it out of a server's own chain. */
char *authority_pem(X509 *certificate, bool is_for_openssl)
{
    BIO *out = must(BIO_new(BIO_s_mem()));
    (is_for_openssl ? PEM_write_bio_X509_AUX : PEM_write_bio_X509)(out, certificate);
    char *data = NULL;
    size_t size = (size_t)BIO_get_mem_data(out, &data);
    char *pem = must(strndup(data, size));
    BIO_free(out);
    return pem;
}
