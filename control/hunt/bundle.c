#include "control/hunt/bundle.h"

#include "control/hunt/files.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCHEMA "snag/hunt-bundle/v1"
#define MANIFEST "manifest.json"
#define FINDINGS "findings"

static json_t *load_manifest(const char *folder)
{
    char *path = text_printf("%s/" MANIFEST, folder);
    json_t *manifest = json_load_file(path, 0, NULL);
    free(path);
    const char *schema = json_string_value(json_object_get(manifest, "schema"));
    if (schema && strcmp(schema, SCHEMA) == 0)
        return manifest;
    json_decref(manifest);
    return NULL;
}

/* The name of something in the folder that its manifest does not list, for free(); or NULL. */
static char *find_stranger(char *folder)
{
    json_t *manifest = load_manifest(folder);
    FTS *tree = must(fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    char *stranger = NULL;
    for (const FTSENT *entry; !stranger && (entry = fts_read(tree));) {
        if (entry->fts_level == FTS_ROOTLEVEL)
            continue;
        const char *name = entry->fts_path + strlen(folder) + 1;
        bool ours = entry->fts_info == FTS_F
                        ? strcmp(name, MANIFEST) == 0 ||
                              json_object_get(json_object_get(manifest, "files"), name)
                        : strcmp(name, FINDINGS) == 0;
        if (!manifest || !ours)
            stranger = must(strdup(name));
    }
    fts_close(tree);
    json_decref(manifest);
    return stranger;
}

static void make_parents(const char *path)
{
    char *parent = must(strdup(path));
    for (char *slash = parent; (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
        *slash = '\0';
        mkdir(parent, 0777);
        *slash = '/';
    }
    free(parent);
}

/* The folder that `path` leads to, which need not exist, for free(). NULL after saying why a
 * bundle cannot go there. */
static char *admit(const char *path)
{
    make_parents(path);
    bool made = mkdir(path, 0777) == 0;
    char *folder = made || errno == EEXIST ? realpath(path, NULL) : NULL;
    if (made)
        rmdir(path);
    char *inside = folder ? text_printf("%s/.", folder) : NULL;
    char *above =
        folder ? text_printf("%.*s/", (int)(strrchr(folder, '/') - folder), folder) : NULL;
    char *stranger = NULL;
    bool admitted = false;
    if (!folder || (!made && access(inside, R_OK | W_OK) != 0))
        message("cannot write results to %s: %m", path);
    else if (access(above, W_OK) != 0)
        message("cannot replace %s: %m; give --out a folder inside it", path);
    else if (!made && (stranger = find_stranger(folder)))
        message("will not overwrite %s: it holds %s, which is not part of a bundle; give another "
                "--out",
                path, stranger);
    else
        admitted = true;
    free(stranger);
    free(above);
    free(inside);
    if (admitted)
        return folder;
    free(folder);
    return NULL;
}

bool bundle_may_write(const char *path)
{
    char *folder = admit(path);
    bool admitted = folder;
    free(folder);
    return admitted;
}

char *bundle_manifest(const json_t *files, const char *digest)
{
    json_t *entries = must(json_object());
    const char *name;
    const json_t *text;
    json_object_foreach ((json_t *)files, name, text) {
        char hash[SHA256_DIGEST_STRING_LENGTH];
        SHA256Data((const uint8_t *)json_string_value(text), json_string_length(text), hash);
        json_object_set_new(
            entries, name,
            json_pack("{sssI}", "sha256", hash, "bytes", (json_int_t)json_string_length(text)));
    }
    json_t *manifest =
        must(json_pack("{ssssso}", "schema", SCHEMA, "digest", digest, "files", entries));
    char *dumped = must(json_dumps(manifest, JSON_INDENT(2) | JSON_SORT_KEYS));
    char *result = text_printf("%s\n", dumped);
    free(dumped);
    json_decref(manifest);
    return result;
}

static bool fill(const char *folder, const json_t *files, const char *digest)
{
    mode_t mask = umask(0);
    umask(mask);
    char *findings = text_printf("%s/" FINDINGS, folder);
    bool written = chmod(folder, 0777 & ~mask) == 0 && mkdir(findings, 0777) == 0;
    free(findings);

    const char *name;
    const json_t *text;
    json_object_foreach ((json_t *)files, name, text) {
        written =
            written && files_write(folder, name, json_string_value(text), json_string_length(text));
    }
    char *manifest = bundle_manifest(files, digest);
    written = written && files_write(folder, MANIFEST, manifest, strlen(manifest));
    free(manifest);
    return written;
}

/* Leaves the old bundle, if there is one, at `draft`. */
static bool put_in_place(const char *draft, const char *folder)
{
    if (rename(draft, folder) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return false;
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, folder, RENAME_EXCHANGE) == 0)
        return true;
    if (errno != EINVAL && errno != EXDEV)
        return false;
    /* NFS and overlays cannot exchange. There, the folder is missing for a moment. */
    files_remove_tree(folder);
    return rename(draft, folder) == 0;
}

bool bundle_write(const char *path, const json_t *files, const char *digest)
{
    char *folder = admit(path);
    char *draft = folder ? text_printf("%s.new-XXXXXX", folder)
                         : text_printf("%s/snag-findings-XXXXXX", files_temporary_root());
    bool made = mkdtemp(draft);
    bool written = made && fill(draft, files, digest);
    bool placed = written && folder && put_in_place(draft, folder);
    if (!placed && (folder || !written))
        message("cannot write results to %s: %m", path);
    if (written && !placed)
        message("the results are in %s instead", draft);
    else if (made)
        files_remove_tree(draft);
    free(draft);
    free(folder);
    return placed;
}
