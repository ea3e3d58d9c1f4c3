#include "control/tls/settings.h"

#include "control/tls/anchors.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/base/glob.h"

#include <openssl/pem.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SEPARATORS ", "

static char *read_file(const char *option, const char *path, struct buffer *content)
{
    if (file_read(path, TRUST_FILE_MAX_BYTES, content))
        return NULL;
    return text_printf("--%s: cannot read %s: %m", option, path);
}

static char *read_certificates(const char *option, const char *path, STACK_OF(X509) * list)
{
    struct buffer content = HEAP_BUFFER;
    char *problem = read_file(option, path, &content);
    struct anchors anchors = anchors_read(buffer_text(&content), NULL);
    for (size_t i = 0; !problem && i < anchors.count; i++) {
        X509 *certificate = anchor_parse(&anchors.items[i]);
        if (certificate)
            sk_X509_push(list, must(X509_dup(certificate)));
        else
            problem = text_printf("--%s: certificate %zu of %s is damaged", option, i + 1, path);
    }
    if (!problem && !anchors.count)
        problem = text_printf("--%s: %s holds no certificate in PEM or DER%s", option, path,
                              anchors.has_key ? ", only a key" : "");
    anchors_free(&anchors);
    buffer_clear(&content);
    return problem;
}

static int refuse_password(char *password, int size, int writes, void *was_asked)
{
    (void)size, (void)writes;
    *password = '\0';
    *(bool *)was_asked = true;
    return -1;
}

static char *read_key(struct tls_settings *settings, const char *path)
{
    struct buffer content = HEAP_BUFFER;
    char *problem = read_file("tls-key", path, &content);
    bool is_locked = false;
    if (content.size) {
        BIO *file = must(BIO_new_mem_buf(content.data, (int)content.size));
        const unsigned char *der = (unsigned char *)content.data;
        settings->key = PEM_read_bio_PrivateKey(file, NULL, refuse_password, &is_locked)
                            ?: d2i_AutoPrivateKey(NULL, &der, (long)content.size);
        BIO_free(file);
    }
    buffer_clear(&content);
    if (problem)
        return problem;
    if (is_locked)
        return text_printf("--tls-key: %s has a password; remove it with 'openssl pkey'", path);
    if (!settings->key)
        return text_printf("--tls-key: %s holds no private key in PEM or DER", path);
    if (X509_check_private_key(sk_X509_value(settings->chain, 0), settings->key) != 1)
        return text_printf("--tls-key: %s is not the key of the first certificate of --tls-cert",
                           path);
    return NULL;
}

static char *check_globs(const char *option, const char *globs)
{
    if (globs && !globs[strspn(globs, SEPARATORS)])
        return text_printf("--%s needs a name, such as *.example.com", option);
    if (globs && strchr(globs, '/'))
        return text_printf("--%s takes server names, such as *.example.com, and no URL", option);
    for (const char *at = globs; at && *at; at += strspn(at, SEPARATORS)) {
        struct text glob = {at, strcspn(at, SEPARATORS)};
        struct text rest = text_after(glob, text_find(glob, ':') + 1);
        if (rest.size && text_find(rest, ':') == rest.size)
            return text_printf("--%s takes server names with no port, not '%.*s'", option,
                               (int)glob.size, glob.data);
        at += glob.size;
    }
    return NULL;
}

static char *check_usage(const struct tls_options *options)
{
    const char *detail = options->hosts              ? "hosts"
                         : options->except           ? "except"
                         : options->ca_files.count   ? "ca"
                         : options->certificate_file ? "cert"
                         : options->key_file         ? "key"
                                                     : NULL;
    if (detail && !options->is_on)
        return text_printf("--tls-%s needs --tls, without which nothing is decrypted", detail);
    if (!options->certificate_file != !options->key_file)
        return text_printf("--tls-cert and --tls-key go together; they may name the same file");
    if (options->ca_files.count > DESK_FILES)
        return text_printf("--tls-ca may be given %d times at most; join the files", DESK_FILES);
    return check_globs("tls-hosts", options->hosts) ?: check_globs("tls-except", options->except);
}

static char *copy_of(const char *text)
{
    return text && *text ? must(strdup(text)) : NULL;
}

static struct tls_settings *settings_new(void)
{
    struct tls_settings *settings = allocate(1, sizeof *settings);
    settings->private_cas = must(sk_X509_new_null());
    settings->chain = must(sk_X509_new_null());
    return settings;
}

static char *read_options(struct tls_settings *settings, const struct tls_options *options)
{
    char *problem = check_usage(options);
    for (size_t i = 0; !problem && i < options->ca_files.count; i++) {
        struct stat file = {0};
        stat(options->ca_files.items[i], &file);
        settings->desk.files[i] = (struct file_identity){file.st_dev, file.st_ino};
        problem = read_certificates("tls-ca", options->ca_files.items[i], settings->private_cas);
    }
    if (!problem && options->certificate_file)
        problem = read_certificates("tls-cert", options->certificate_file, settings->chain)
                      ?: read_key(settings, options->key_file);
    settings->hosts = copy_of(options->hosts);
    settings->except = copy_of(options->except);
    return problem;
}

char *tls_options_problem(const struct tls_options *options)
{
    if (!options->is_on)
        return check_usage(options);
    struct tls_settings *settings = settings_new();
    char *problem = read_options(settings, options);
    tls_settings_free(settings);
    return problem;
}

struct tls_settings *tls_settings_make(const struct tls_options *options, char **problem)
{
    struct tls_settings *settings = settings_new();
    *problem = read_options(settings, options);
    if (*problem) {
        tls_settings_free(settings);
        return NULL;
    }
    authority_make(&settings->authority);
    return settings;
}

void tls_settings_free(struct tls_settings *settings)
{
    if (!settings)
        return;
    authority_clear(&settings->authority);
    free(settings->folder);
    free(settings->hosts);
    free(settings->except);
    sk_X509_pop_free(settings->private_cas, X509_free);
    sk_X509_pop_free(settings->chain, X509_free);
    EVP_PKEY_free(settings->key);
    free(settings);
}

/* The packed form is this, three terminated texts, and then certificates and keys in DER. */
struct packed {
    struct desk desk;
    int private_count;
    int chain_count;
};

int tls_settings_pack(const struct tls_settings *settings)
{
    BIO *out = must(BIO_new(BIO_s_secmem()));
    struct packed packed = {settings->desk, sk_X509_num(settings->private_cas),
                            sk_X509_num(settings->chain)};
    BIO_write(out, &packed, sizeof packed);
    const char *texts[] = {settings->folder, settings->hosts ?: "", settings->except ?: ""};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        BIO_write(out, texts[i], (int)strlen(texts[i]) + 1);
    i2d_X509_bio(out, settings->authority.certificate);
    i2d_PrivateKey_bio(out, settings->authority.key);
    for (int i = 0; i < packed.private_count; i++)
        i2d_X509_bio(out, sk_X509_value(settings->private_cas, i));
    for (int i = 0; i < packed.chain_count; i++)
        i2d_X509_bio(out, sk_X509_value(settings->chain, i));
    if (settings->key)
        i2d_PrivateKey_bio(out, settings->key);
    char *data = NULL;
    size_t size = (size_t)BIO_get_mem_data(out, &data);
    int fd = file_in_memory("snag-tls", (struct text){data, size});
    BIO_free(out);
    return fd;
}

struct tls_settings *tls_settings_unpack(int fd)
{
    struct buffer content = HEAP_BUFFER;
    struct packed packed;
    if (!file_read_at(fd, SIZE_MAX, &content) || content.size < sizeof packed)
        return NULL;
    memcpy(&packed, content.data, sizeof packed);
    struct tls_settings *settings = settings_new();
    settings->desk = packed.desk;
    const char *at = content.data + sizeof packed;
    char **texts[] = {&settings->folder, &settings->hosts, &settings->except};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++, at += strlen(at) + 1)
        *texts[i] = copy_of(at);
    BIO *in = must(BIO_new_mem_buf(at, (int)(content.data + content.size - at)));
    settings->authority.certificate = must(d2i_X509_bio(in, NULL));
    settings->authority.key = must(d2i_PrivateKey_bio(in, NULL));
    for (int i = 0; i < packed.private_count + packed.chain_count; i++)
        sk_X509_push(i < packed.private_count ? settings->private_cas : settings->chain,
                     must(d2i_X509_bio(in, NULL)));
    if (packed.chain_count)
        settings->key = must(d2i_PrivateKey_bio(in, NULL));
    BIO_free(in);
    explicit_bzero(content.data, content.size);
    buffer_clear(&content);
    return settings;
}

bool tls_names_match(const char *globs, const char *name)
{
    char *list = copy_of(globs);
    char *rest = list;
    bool matches = false;
    for (char *glob; !matches && (glob = strsep(&rest, SEPARATORS));)
        matches = *glob && glob_match(glob, name, strlen(name), GLOB_ANY_CASE);
    free(list);
    return matches;
}
