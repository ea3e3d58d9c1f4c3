#include "control/relay/tls/sessions.h"

#include "control/relay/tie.h"
#include "control/util/file.h"
#include "control/util/memory.h"

#include <openssl/err.h>

#define LEAVES 64
#define GROUP_X25519 29

/* The session's data is the real one, which is open for as long as this can be called. A stub has
 * none. */
static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *size,
                           const unsigned char *offered, unsigned offered_size, void *unused)
{
    static const unsigned char own[] = "\x02h2\x08http/1.1";
    (void)unused;
    if (!SSL_get_app_data(ssl))
        return SSL_select_next_proto((unsigned char **)chosen, size, own, sizeof own - 1, offered,
                                     offered_size) == OPENSSL_NPN_NEGOTIATED
                   ? SSL_TLSEXT_ERR_OK
                   : SSL_TLSEXT_ERR_NOACK;
    unsigned real_size = 0;
    SSL_get0_alpn_selected(SSL_get_app_data(ssl), chosen, &real_size);
    *size = (unsigned char)real_size;
    return real_size ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *sessions_context(void)
{
    static SSL_CTX *context;
    if (context)
        return context;
    context = must(SSL_CTX_new(TLS_method()));
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

static void offer_ciphers(SSL *ssl, struct text offered)
{
    STACK_OF(SSL_CIPHER) *known = NULL;
    STACK_OF(SSL_CIPHER) *signals = NULL;
    struct buffer lists[] = {HEAP_BUFFER, HEAP_BUFFER}; /* before TLS 1.3, and since */
    SSL_bytes_to_cipher_list(ssl, (const unsigned char *)offered.data, offered.size, false, &known,
                             &signals);
    for (int i = 0; i < sk_SSL_CIPHER_num(known); i++) {
        const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(known, i);
        const char *name = SSL_CIPHER_get_name(cipher);
        struct buffer *list = &lists[SSL_CIPHER_get_kx_nid(cipher) == NID_kx_any];
        buffer_add(list, list->size ? TEXT(":") : TEXT(""));
        buffer_add(list, (struct text){name, strlen(name)});
    }
    for (int i = 0; i < 2; i++) {
        buffer_add(&lists[i], TEXT("\0"));
        (i ? SSL_set_ciphersuites : SSL_set_cipher_list)(ssl, lists[i].data);
        buffer_clear(&lists[i]);
    }
    sk_SSL_CIPHER_free(known);
    sk_SSL_CIPHER_free(signals);
}

/* X25519 goes first if the client has it: with P-384, OpenSSL 3.0 takes milliseconds longer. */
static void offer_groups(SSL *ssl, struct text offered)
{
    struct buffer list = HEAP_BUFFER;
    for (; offered.size >= 2; offered = text_after(offered, 2)) {
        int group = (int)text_big_endian(text_first(offered, 2));
        const char *name = SSL_group_to_name(ssl, group | TLSEXT_nid_unknown);
        size_t at = group == GROUP_X25519 ? 0 : list.size;
        if (name && buffer_splice(&list, at, 0, TEXT(":")))
            buffer_splice(&list, at, 0, (struct text){name, strlen(name)});
    }
    if (list.size) {
        list.data[list.size - 1] = '\0';
        SSL_set1_groups_list(ssl, list.data);
    }
    buffer_clear(&list);
}

void session_as_client(SSL *ssl, const struct hello *hello)
{
    SSL_set_connect_state(ssl);
    SSL_set_min_proto_version(ssl, greatest(hello->lowest_version, TLS1_2_VERSION));
    SSL_set_max_proto_version(ssl, least(hello->highest_version, TLS1_3_VERSION));
    if (*hello->name)
        SSL_set_tlsext_host_name(ssl, hello->name);
    SSL_set_alpn_protos(ssl, (const unsigned char *)hello->protocols.data,
                        (unsigned)hello->protocols.size);
    offer_ciphers(ssl, hello->ciphers);
    offer_groups(ssl, hello->groups);
    ERR_clear_error();
}

void session_as_server(SSL *ssl, SSL *real)
{
    SSL_set_accept_state(ssl);
    SSL_set_app_data(ssl, real);
    SSL_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
    SSL_set_min_proto_version(ssl, real ? SSL_version(real) : TLS1_2_VERSION);
    SSL_set_max_proto_version(ssl, real ? SSL_version(real) : TLS1_3_VERSION);
}

void session_present_own(SSL *ssl)
{
    STACK_OF(X509) *rest = must(sk_X509_dup(tie.tls->chain));
    X509 *first = sk_X509_shift(rest);
    SSL_use_cert_and_key(ssl, first, tie.tls->key, rest, true);
    sk_X509_free(rest);
}

void session_present_leaf(SSL *ssl, const X509 *real, unsigned flaws, STACK_OF(X509) * links)
{
    static EVP_PKEY *key;
    static struct made {
        unsigned char digest[SHA256_DIGEST_LENGTH];
        unsigned flaws;
        X509 *leaf;
    } leaves[LEAVES];
    key = key ?: authority_new_key();
    struct made wanted = {.flaws = flaws};
    X509_digest(real, EVP_sha256(), wanted.digest, NULL);
    struct made *made = &leaves[(*wanted.digest + flaws) % LEAVES];
    if (!made->leaf || made->flaws != flaws ||
        memcmp(made->digest, wanted.digest, sizeof wanted.digest) != 0) {
        X509_free(made->leaf);
        *made = wanted;
        made->leaf = authority_leaf(&tie.tls->authority, real, key, flaws);
    }
    SSL_use_cert_and_key(ssl, made->leaf, key, flaws & LEAF_UNSIGNED ? NULL : links, true);
}
