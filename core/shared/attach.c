#include "core/shared/attach.h"

#include <stdio.h>

bool attach_default_socket(char *path, size_t size, const char *runtime_dir, unsigned uid)
{
    int length = runtime_dir && *runtime_dir
                     ? snprintf(path, size, "%s/snag/snag.sock", runtime_dir)
                     : snprintf(path, size, "/tmp/snag-%u/snag.sock", uid);
    return length > 0 && (size_t)length < size;
}
