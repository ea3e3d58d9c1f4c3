#include "control/tls/variables.h"

#include "control/tls/anchors.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <dirent.h>

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "\n# snag has added what follows, for one run, to: "
#define FOLDERS_VARIABLE "SSL_CERT_DIR"
/* With a SCRAM password, libpq would bind to the certificate that it sees, which is snag's. */
#define BINDING_VARIABLE "PGCHANNELBINDING"

static const struct variable {
    const char *name;
    /* What a program trusts besides the file. */
    enum { NOTHING_ELSE, ALSO_FOLDERS, ALSO_BUILT_IN } besides;
} variables[] = {
    {"SSL_CERT_FILE", ALSO_FOLDERS},
    {"NODE_EXTRA_CA_CERTS", ALSO_BUILT_IN},
    {"DENO_CERT", ALSO_BUILT_IN},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", NOTHING_ELSE},
};
#define VARIABLES (sizeof variables / sizeof *variables)

bool variables_open_folder(struct tls_settings *settings)
{
    const char *parent = getenv("TMPDIR");
    char *folder = text_printf("%s/snag-trust-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    if (!mkdtemp(folder)) {
        free(folder);
        return false;
    }
    settings->folder = folder;
    return chmod(folder, 0755) == 0;
}

/* Calls `visit` with each file of a folder. */
static void each_file(struct text folder, void (*visit)(const char *path, void *context),
                      void *context)
{
    char *name = must(strndup(folder.data, folder.size));
    struct dirent **entries = NULL;
    int count = scandir(name, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = text_printf("%s/%s", name, entries[i]->d_name);
        if (*entries[i]->d_name != '.')
            visit(path, context);
        free(path);
        free(entries[i]);
    }
    free(entries);
    free(name);
}

static void retire(const char *path, void *is_in_use)
{
    struct buffer content = HEAP_BUFFER;
    char *mark = *(bool *)is_in_use && file_read(path, SIZE_MAX, &content)
                     ? memmem(content.data, content.size, MARK, strlen(MARK))
                     : NULL;
    char *original =
        mark ? strndupa(mark + strlen(MARK),
                        text_find(text_after(buffer_text(&content),
                                             (size_t)(mark - content.data) + strlen(MARK)),
                                  '\n'))
             : NULL;
    /* A file with no original stays: Deno refuses an empty one, and its key is gone. */
    if (!original || strstr(path, ORIGINAL_ENDING))
        unlink(path);
    else if (*original == '/' && access(original, R_OK) == 0 && unlink(path) == 0 &&
             symlink(original, path) != 0)
        file_replace(path, buffer_text(&content), 0644);
    buffer_clear(&content);
}

void variables_close_folder(const struct tls_settings *settings, bool is_in_use)
{
    if (!settings->folder)
        return;
    each_file((struct text){settings->folder, strlen(settings->folder)}, retire, &is_in_use);
    rmdir(settings->folder);
}

static void note_variable(json_t *given, const char *name, bool is_path)
{
    const char *value = getenv(name);
    char *path = value && is_path ? realpath(value, NULL) : NULL;
    /* JSON cannot hold a path that is not UTF-8. The variable is then left as it is. */
    if (value && *value)
        json_object_set_new(given, name, json_string(path ?: value) ?: json_string("/"));
    free(path);
}

json_t *variables_of_caller(void)
{
    json_t *given = must(json_object());
    for (size_t i = 0; i < VARIABLES; i++)
        note_variable(given, variables[i].name, true);
    note_variable(given, FOLDERS_VARIABLE, true);
    note_variable(given, BINDING_VARIABLE, false);
    return given;
}

/* A pipe could block, and could be read only once. */
static bool add_file(const char *path, struct buffer *bundle)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           file_read(path, TRUST_FILE_MAX_BYTES, bundle) && buffer_add(bundle, TEXT("\n"));
}

static void add_from_folder(const char *path, void *bundle)
{
    add_file(path, bundle);
}

static void add_folders(const char *list, struct buffer *bundle)
{
    for (struct text rest = {list, strlen(list)}; rest.size;) {
        struct text folder = text_first(rest, text_find(rest, ':'));
        each_file(folder, add_from_folder, bundle);
        rest = text_after(rest, folder.size + 1);
    }
}

struct maker {
    const struct tls_settings *settings;
    bool has_failed;
};

/* The name depends on the content, so a file that is there already stays. Returns its path. */
static char *keep(struct maker *maker, struct text content, const char *name, const char *ending)
{
    char *path = text_printf("%s/%.16s%s", maker->settings->folder, name, ending);
    if (access(path, F_OK) != 0 && !file_replace(path, content, 0644))
        maker->has_failed = true;
    return path;
}

/* Adds the warrant for the bundle's certificates to `copy`, and their digest to `name`. */
static void add_warrant(struct maker *maker, const struct buffer *bundle, struct buffer *copy,
                        struct anchors *name)
{
    const struct authority *authority = &maker->settings->authority;
    struct anchors anchors = anchors_read(buffer_text(bundle), authority->certificate);
    if (!anchors.has_key) /* nobody else is to read that; a hook may yet report the file */
        free(keep(maker, buffer_text(bundle), anchors.digest, ORIGINAL_ENDING));
    X509 *warrant = authority_warrant(authority, anchors.digest);
    char *pem = authority_pem(warrant, false);
    buffer_add(copy, (struct text){pem, strlen(pem)});
    anchors_add(name, (struct text){anchors.digest, sizeof anchors.digest});
    free(pem);
    X509_free(warrant);
    anchors_free(&anchors);
}

/* The path of the copy, or NULL if the variable is to stay as it is. */
static char *copy_for(struct maker *maker, const struct variable *variable, const json_t *given,
                      const struct buffer *machines)
{
    const char *path = json_string_value(json_object_get(given, variable->name));
    const char *folders = json_string_value(json_object_get(given, FOLDERS_VARIABLE));
    struct buffer own = HEAP_BUFFER;
    if (path && (!add_file(path, &own) || memmem(own.data, own.size, "PRIVATE KEY", 11))) {
        buffer_clear(&own);
        return NULL;
    }
    struct buffer copy = HEAP_BUFFER;
    struct anchors name = {0};
    if (path || variable->besides != ALSO_BUILT_IN)
        buffer_add(&copy, buffer_text(path ? &own : machines));
    const char *original = path ?: copy.size ? X509_get_default_cert_file() : "nothing";
    buffer_add(&copy, TEXT(MARK));
    buffer_add(&copy, (struct text){original, strlen(original)});
    buffer_add(&copy, TEXT("\n"));
    anchors_add(&name, buffer_text(&copy));
    if (path)
        add_warrant(maker, &own, &copy, &name);
    bool has_folders = folders && variable->besides == ALSO_FOLDERS;
    if (!path || (variable->besides && !has_folders))
        add_warrant(maker, machines, &copy, &name);
    if (has_folders) {
        own.size = 0;
        add_folders(folders, &own);
        add_warrant(maker, &own, &copy, &name);
    }
    anchors_seal(&name);
    char *kept = keep(maker, buffer_text(&copy), name.digest, ".pem");
    anchors_free(&name);
    buffer_clear(&copy);
    buffer_clear(&own);
    return kept;
}

json_t *variables_for(const struct tls_settings *settings, const json_t *given)
{
    struct maker maker = {settings, false};
    struct buffer machines = HEAP_BUFFER;
    if (!add_file(X509_get_default_cert_file(), &machines))
        add_folders(X509_get_default_cert_dir(), &machines);
    json_t *wanted = must(json_object());
    for (size_t i = 0; i < VARIABLES; i++) {
        char *path = copy_for(&maker, &variables[i], given, &machines);
        if (path)
            json_object_set_new(wanted, variables[i].name, json_string(path));
        free(path);
    }
    buffer_clear(&machines);
    if (!json_object_get(given, BINDING_VARIABLE))
        json_object_set_new(wanted, BINDING_VARIABLE, json_string("disable"));
    if (!maker.has_failed)
        return wanted;
    json_decref(wanted);
    return NULL;
}
