#include "control/hunt/files.h"

#include "control/util/text.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define OPEN_FOLDERS_MAX 16

const char *files_temporary_root(void)
{
    const char *root = getenv("TMPDIR");
    return root && *root == '/' ? root : "/tmp";
}

bool files_write(const char *folder, const char *name, const char *data, size_t size)
{
    char *path = text_printf("%s/%s", folder, name);
    FILE *file = fopen(path, "wxe");
    free(path);
    if (!file)
        return false;
    bool written = fwrite(data, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void files_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
