#include "control/launcher/launcher.h"

#include "control/daemon/socket_path.h"
#include "control/util/message.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The loader splits LD_PRELOAD at spaces and colons, expands $LIB and the like, and has no quoting.
 */
#define LOADER_SPECIALS " :$"

static char *library_in(const char *folder, const char *relative_folder, const char *name)
{
    char *candidate = text_printf("%s/%s/%s", folder, relative_folder, name);
    char *library = access(candidate, R_OK) == 0 ? realpath(candidate, NULL) : NULL;
    free(candidate);
    return library;
}

/* A link named after its target, so that it can stay for as long as hosts start new programs. */
static char *plain_link_to(const char *library)
{
    struct daemon_error error;
    char *socket_path = socket_path_default(&error);
    if (!socket_path) {
        message("%s", error.text);
        return NULL;
    }
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)library, strlen(library), digest);
    char *link = text_printf("%s/libsnag-%.16s.so", dirname(socket_path), digest);
    free(socket_path);

    if (strpbrk(link, LOADER_SPECIALS))
        message("LD_PRELOAD cannot hold '%s': install snag at a path with no space, colon or '$'",
                library);
    else if (symlink(library, link) != 0 && errno != EEXIST)
        message("cannot make the link %s: %m", link);
    else
        return link;
    free(link);
    return NULL;
}

static char *find_library(const char *name)
{
    char *binary = realpath("/proc/self/exe", NULL);
    if (!binary) {
        message("cannot find %s: /proc/self/exe: %m", name);
        return NULL;
    }
    const char *folder = dirname(binary);
    char *library = library_in(folder, ".", name);
    if (!library)
        library = library_in(folder, SNAG_LIBRARY_FROM_BINARY, name);
    if (!library)
        message("cannot find %s in %s or %s/%s", name, folder, folder, SNAG_LIBRARY_FROM_BINARY);
    free(binary);

    if (!library || !strpbrk(library, LOADER_SPECIALS))
        return library;
    char *link = plain_link_to(library);
    free(library);
    return link;
}

char *launcher_find_library(void)
{
    return find_library("libsnag.so");
}

char *launcher_find_clock_library(void)
{
    return find_library("libsnag-clock.so");
}
