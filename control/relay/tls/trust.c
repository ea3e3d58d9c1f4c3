#include "control/relay/tls/trust.h"

#include "control/relay/tie.h"
#include "control/tls/keystore.h"
#include "control/tls/variables.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <dirent.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Java and rustls follow no longer chains. The files that were used last come first. */
#define LINKS_MAX 5
#define FILES_MAX 256
/* A file with so many is a default trust, to which --tls-ca adds. */
#define BUNDLE_ANCHORS 20
#define PASSWORD_PROPERTY "-Djavax.net.ssl.trustStorePassword="
#define DEFAULT_PASSWORD "changeit"

struct trust_file {
    struct trust_file *next;
    struct anchors anchors;
    bool is_default; /* a variable names it */
    X509 *warrant;
    X509 *link; /* the last that was made with the warrant as its issuer */
};

static struct trust_file *files;

static void forget_surplus(void)
{
    struct trust_file **place = &files;
    for (int i = 0; *place && (i < FILES_MAX || (*place)->is_default); i++)
        place = &(*place)->next;
    struct trust_file *file = *place;
    if (!file)
        return;
    *place = file->next;
    anchors_free(&file->anchors);
    X509_free(file->warrant);
    X509_free(file->link);
    free(file);
}

/* Takes over the anchors. */
static struct trust_file *learn(struct anchors anchors)
{
    struct trust_file **place = &files;
    while (*place && strcmp((*place)->anchors.digest, anchors.digest) != 0)
        place = &(*place)->next;
    struct trust_file *file = *place;
    if (file) {
        *place = file->next;
        anchors_free(&anchors);
    } else {
        file = allocate(1, sizeof *file);
        file->anchors = anchors;
        file->warrant = authority_warrant(&tie.tls->authority, anchors.digest);
    }
    file->next = files;
    files = file;
    forget_surplus();
    return file;
}

static bool is_known(const char *name)
{
    size_t size = strcspn(name, ".");
    const struct trust_file *file = files;
    while (file && !(file->is_default && strncmp(file->anchors.digest, name, size) == 0))
        file = file->next;
    return file;
}

static void learn_defaults(void)
{
    DIR *folder = opendir(tie.tls->folder);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *ending = strrchr(entry->d_name, '.');
        if (!ending || strcmp(ending, ORIGINAL_ENDING) != 0 || is_known(entry->d_name))
            continue;
        char *path = text_printf("%s/%s", tie.tls->folder, entry->d_name);
        struct buffer content = HEAP_BUFFER;
        if (file_read(path, SIZE_MAX, &content))
            learn(anchors_read(buffer_text(&content), tie.tls->authority.certificate))->is_default =
                true;
        buffer_clear(&content);
        free(path);
    }
    if (folder)
        closedir(folder);
}

/* A server's own chain begins with a certificate that another has issued. */
static bool is_trust(struct anchors *anchors)
{
    if (!anchors->count || anchors->has_key || anchors->is_der)
        return false;
    X509 *first = anchor_parse(&anchors->items[0]);
    return first && (X509_check_ca(first) || (X509_get_extension_flags(first) & EXFLAG_SI));
}

static bool add_to_pem(struct buffer *content, bool is_for_openssl, struct owner *owner)
{
    struct anchors anchors = anchors_read(buffer_text(content), tie.tls->authority.certificate);
    bool is_wanted = !anchors.has_warrant && is_trust(&anchors);
    if (owner && (is_wanted || anchors.has_warrant))
        owner->trusted_ns = greatest(owner->trusted_ns, loop_now_ns());
    if (!is_wanted) {
        anchors_free(&anchors);
        return false;
    }
    char *pem = authority_pem(learn(anchors)->warrant, is_for_openssl);
    buffer_add(content, TEXT("\n"));
    buffer_add(content, (struct text){pem, strlen(pem)});
    free(pem);
    return true;
}

/* The last that the command line or the variables of a JVM give, for free(). */
static char *password_of(pid_t pid)
{
    static char words[1 << 17];
    char *password = must(strdup(DEFAULT_PASSWORD));
    const char *places[] = {"environ", "cmdline"};
    for (int i = 0; i < 2; i++) {
        const char *end = words + proc_read(pid, places[i], words, sizeof words);
        for (const char *at = words;
             (at = memmem(at, (size_t)(end - at), PASSWORD_PROPERTY, strlen(PASSWORD_PROPERTY)));) {
            at += strlen(PASSWORD_PROPERTY);
            free(password);
            password = must(strndup(at, strcspn(at, i ? "" : " ")));
        }
    }
    return password;
}

static bool add_to_keystore(struct buffer *content, pid_t pid)
{
    struct anchors anchors;
    struct buffer store = HEAP_BUFFER;
    char *given = password_of(pid);
    const char *password = given;
    bool is_read =
        keystore_read(buffer_text(content), password, &anchors, &store) ||
        keystore_read(buffer_text(content), password = DEFAULT_PASSWORD, &anchors, &store);
    if (is_read)
        keystore_finish(&store, learn(anchors)->warrant, password);
    buffer_clear(content);
    *content = store;
    free(given);
    return is_read;
}

int trust_copy(int fd, enum errand errand, pid_t pid, struct owner *owner)
{
    struct stat status;
    struct buffer content = HEAP_BUFFER;
    bool has_copy = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                    file_read_at(fd, TRUST_FILE_MAX_BYTES, &content) &&
                    (errand == ERRAND_TRUST_FOR_JAVA
                         ? add_to_keystore(&content, pid)
                         : add_to_pem(&content, errand == ERRAND_TRUST_FOR_OPENSSL, owner));
    int copy = has_copy ? file_in_memory("snag-trust", buffer_text(&content)) : -1;
    buffer_clear(&content);
    return copy;
}

static X509 *link_from(X509 *subject, struct trust_file *file)
{
    if (!file->link ||
        X509_NAME_cmp(X509_get_subject_name(file->link), X509_get_subject_name(subject)) != 0) {
        X509_free(file->link);
        file->link = authority_cross(&tie.tls->authority, subject, file->warrant);
    }
    X509_up_ref(file->link);
    return file->link;
}

int trust_vouch(STACK_OF(X509) * chain, STACK_OF(X509) * links)
{
    learn_defaults();
    struct anchors none = {0};
    bool is_private = chain && sk_X509_num(tie.tls->private_cas) &&
                      anchors_verify(&none, tie.tls->private_cas, chain) == X509_V_OK;
    int problem = X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY;
    X509 *subject = tie.tls->authority.certificate;
    for (int wants_default = true; wants_default >= false; wants_default--)
        for (struct trust_file *file = files; file && sk_X509_num(links) < LINKS_MAX;
             file = file->next) {
            if (file->is_default != wants_default)
                continue;
            int result = !chain || (is_private &&
                                    (file->is_default || file->anchors.count >= BUNDLE_ANCHORS))
                             ? X509_V_OK
                             : anchors_verify(&file->anchors, NULL, chain);
            if (result == X509_V_OK) {
                sk_X509_push(links, link_from(subject, file));
                subject = file->warrant;
            } else if (result != X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY &&
                       problem != X509_V_ERR_CERT_HAS_EXPIRED) {
                problem = result;
            }
        }
    return sk_X509_num(links) || is_private ? X509_V_OK : problem;
}
