#include "control/tls/keystore.h"

#include "control/util/memory.h"

#include <endian.h>
#include <openssl/err.h>
#include <openssl/pkcs12.h>
#include <openssl/sha.h>

/* A JKS is this, a count, the entries, and a digest. Numbers are big-endian. */
#define JKS_START TEXT("\xfe\xed\xfe\xed\0\0\0\2")
#define JKS_SALT "Mighty Aphrodite"
#define TRUSTED_ENTRY 2
#define DATE_BYTES 8
/* In PKCS12, Java trusts only a certificate that has this attribute. */
#define TRUSTED_USAGE "2.16.840.1.113894.746875.1.1"

static uint32_t take_number(struct text *rest, size_t size)
{
    uint32_t number = text_big_endian(text_first(*rest, size));
    *rest = text_after(*rest, size);
    return number;
}

/* Empty if it is cut short. */
static struct text take_sized(struct text *rest, size_t size)
{
    size = take_number(rest, size);
    struct text taken = text_first(*rest, size <= rest->size ? size : 0);
    *rest = text_after(*rest, size);
    return taken;
}

static void put_number(struct buffer *store, uint64_t number, size_t size)
{
    number = htobe64(number);
    buffer_add(store, (struct text){(char *)&number + sizeof number - size, size});
}

static void put_sized(struct buffer *store, struct text text, size_t size)
{
    put_number(store, text.size, size);
    buffer_add(store, text);
}

static void put_entry(struct buffer *store, const char *alias, const X509 *certificate)
{
    struct text rest = text_after(buffer_text(store), JKS_START.size);
    uint32_t count = htobe32(take_number(&rest, sizeof count) + 1);
    memcpy(store->data + JKS_START.size, &count, sizeof count);
    unsigned char *der = NULL;
    int size = i2d_X509(certificate, &der);
    put_number(store, TRUSTED_ENTRY, 4);
    put_sized(store, text_first((struct text){alias, strlen(alias)}, UINT16_MAX), 2);
    put_number(store, 0, DATE_BYTES);
    put_sized(store, TEXT("X.509"), 2);
    put_sized(store, (struct text){(char *)der, size > 0 ? (size_t)size : 0}, 4);
    OPENSSL_free(der);
}

static void digest_of(struct text store, const char *password, char digest[SHA_DIGEST_LENGTH])
{
    int size = 0;
    unsigned char *wide = OPENSSL_utf82uni(password, -1, NULL, &size); /* with two NULs after it */
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    EVP_DigestInit(context, EVP_sha1());
    EVP_DigestUpdate(context, wide, wide ? (size_t)size - 2 : 0);
    EVP_DigestUpdate(context, JKS_SALT, strlen(JKS_SALT));
    EVP_DigestUpdate(context, store.data, store.size);
    EVP_DigestFinal(context, (unsigned char *)digest, NULL);
    EVP_MD_CTX_free(context);
    OPENSSL_free(wide);
}

static bool read_entries(struct text store, struct anchors *anchors)
{
    struct text rest = text_after(store, JKS_START.size);
    for (uint32_t count = take_number(&rest, 4); count; count--) {
        if (take_number(&rest, 4) != TRUSTED_ENTRY)
            return false;
        take_sized(&rest, 2);
        rest = text_after(rest, DATE_BYTES);
        take_sized(&rest, 2);
        struct text der = take_sized(&rest, 4);
        if (!der.size)
            return false;
        anchors_add(anchors, der);
    }
    anchors_seal(anchors);
    return anchors->count && !rest.size;
}

static bool copy_jks(struct text file, const char *password, struct buffer *store)
{
    char digest[SHA_DIGEST_LENGTH];
    struct text body = text_first(file, file.size - least(file.size, sizeof digest));
    digest_of(body, password, digest);
    return text_equals(text_after(file, body.size), (struct text){digest, sizeof digest}) &&
           buffer_add(store, body);
}

static bool copy_bags(STACK_OF(PKCS12_SAFEBAG) * bags, struct buffer *store)
{
    ASN1_OBJECT *usage = must(OBJ_txt2obj(TRUSTED_USAGE, true));
    bool is_trust = bags;
    for (int i = 0; is_trust && i < sk_PKCS12_SAFEBAG_num(bags); i++) {
        PKCS12_SAFEBAG *bag = sk_PKCS12_SAFEBAG_value(bags, i);
        X509 *certificate = PKCS12_SAFEBAG_get1_cert(bag);
        char *alias = PKCS12_get_friendlyname(bag);
        is_trust = certificate && alias &&
                   X509at_get_attr_by_OBJ(PKCS12_SAFEBAG_get0_attrs(bag), usage, -1) >= 0;
        if (is_trust)
            put_entry(store, alias, certificate);
        OPENSSL_free(alias);
        X509_free(certificate);
    }
    ASN1_OBJECT_free(usage);
    sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
    return is_trust;
}

static bool copy_pkcs12(struct text file, const char *password, struct buffer *store)
{
    const unsigned char *der = (const unsigned char *)file.data;
    PKCS12 *whole = d2i_PKCS12(NULL, &der, (long)file.size);
    bool opens = whole && (!PKCS12_mac_present(whole) || PKCS12_verify_mac(whole, password, -1));
    STACK_OF(PKCS7) *safes = opens ? PKCS12_unpack_authsafes(whole) : NULL;
    bool is_trust = safes && buffer_add(store, JKS_START) && buffer_add(store, TEXT("\0\0\0\0"));
    for (int i = 0; is_trust && i < sk_PKCS7_num(safes); i++) {
        PKCS7 *safe = sk_PKCS7_value(safes, i);
        is_trust = copy_bags(PKCS7_type_is_data(safe) ? PKCS12_unpack_p7data(safe)
                                                      : PKCS12_unpack_p7encdata(safe, password, -1),
                             store);
    }
    sk_PKCS7_pop_free(safes, PKCS7_free);
    PKCS12_free(whole);
    ERR_clear_error();
    return is_trust;
}

bool keystore_read(struct text file, const char *password, struct anchors *anchors,
                   struct buffer *store)
{
    bool is_jks = text_begins_exactly(file, JKS_START);
    *anchors = (struct anchors){0};
    store->size = 0;
    if ((is_jks ? copy_jks : copy_pkcs12)(file, password, store) &&
        read_entries(buffer_text(store), anchors))
        return true;
    anchors_free(anchors);
    return false;
}

void keystore_finish(struct buffer *store, X509 *certificate, const char *password)
{
    char digest[SHA_DIGEST_LENGTH];
    put_entry(store, "snag", certificate);
    digest_of(buffer_text(store), password, digest);
    buffer_add(store, (struct text){digest, sizeof digest});
}
