#include "control/util/inherited.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void inherited_each(void (*visit)(int fd))
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
            visit(fd);
    }
    closedir(folder);
}

void inherited_let_go(int fd)
{
    int nothing = fd > STDERR_FILENO ? -1 : open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing >= 0)
        dup2(nothing, fd);
    close(nothing >= 0 ? nothing : fd);
}
