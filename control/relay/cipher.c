#include "control/relay/cipher.h"

#include "control/util/file.h"
#include "control/util/memory.h"

#include <openssl/err.h>
#include <stdlib.h>

static int read_records(BIO *bio, char *buffer, size_t size, size_t *got)
{
    struct cipher *cipher = BIO_get_data(bio);
    struct text early = text_first(cipher->early, size);
    cipher->early = text_after(cipher->early, size);
    if (early.size)
        memcpy(buffer, early.data, early.size);
    *got = early.size ?: cipher->receive(cipher->end, buffer, size);
    BIO_clear_retry_flags(bio);
    if (!*got)
        BIO_set_retry_read(bio);
    return *got != 0;
}

static int write_records(BIO *bio, const char *data, size_t size, size_t *written)
{
    struct cipher *cipher = BIO_get_data(bio);
    *written = size;
    return buffer_add(&cipher->unsent, (struct text){data, size});
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

struct cipher *cipher_open(SSL_CTX *context, size_t (*receive)(void *, void *, size_t), void *end)
{
    static BIO_METHOD *method;
    if (!method) {
        method = must(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "end"));
        BIO_meth_set_read_ex(method, read_records);
        BIO_meth_set_write_ex(method, write_records);
        BIO_meth_set_ctrl(method, control);
    }
    struct cipher *cipher = allocate(1, sizeof *cipher);
    *cipher = (struct cipher){must(SSL_new(context)), receive, end, .unsent = HEAP_BUFFER};
    BIO *bio = must(BIO_new(method));
    BIO_set_data(bio, cipher);
    BIO_set_init(bio, true);
    SSL_set_bio(cipher->ssl, bio, bio);
    return cipher;
}

void cipher_close(struct cipher *cipher)
{
    if (!cipher)
        return;
    SSL_free(cipher->ssl);
    buffer_clear(&cipher->unsent);
    free(cipher);
}

/* For a call that has not succeeded. */
static void note_outcome(struct cipher *cipher, int result)
{
    int outcome = SSL_get_error(cipher->ssl, result);
    if (outcome == SSL_ERROR_WANT_READ)
        return;
    cipher->is_closed = outcome == SSL_ERROR_ZERO_RETURN;
    cipher->has_failed = !cipher->is_closed || !SSL_is_init_finished(cipher->ssl);
    ERR_clear_error();
}

bool cipher_shake_hands(struct cipher *cipher)
{
    ERR_clear_error();
    int result = SSL_do_handshake(cipher->ssl);
    if (result != 1)
        note_outcome(cipher, result);
    return cipher->has_more = result == 1;
}

size_t cipher_read(struct cipher *cipher, void *buffer, size_t size)
{
    size_t total = 0;
    for (size_t got;
         total < size && SSL_read_ex(cipher->ssl, (char *)buffer + total, size - total, &got);)
        total += got;
    cipher->has_more = total == size;
    if (!cipher->has_more)
        note_outcome(cipher, 0);
    return total;
}

void cipher_write(struct cipher *cipher, const void *data, size_t size)
{
    if (size && !SSL_write_ex(cipher->ssl, data, size, &size)) {
        cipher->has_failed = true;
        ERR_clear_error();
    }
}

void cipher_notify(struct cipher *cipher)
{
    if (!cipher->has_notified && SSL_shutdown(cipher->ssl) < 0)
        ERR_clear_error();
    cipher->has_notified = true;
}
