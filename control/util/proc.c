#include "control/util/proc.h"

#include "control/util/file.h"
#include "core/shared/executable.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static size_t size_of(ssize_t result)
{
    return result > 0 ? (size_t)result : 0;
}

size_t proc_read(pid_t pid, const char *name, void *buffer, size_t capacity)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = fd < 0 ? 0 : size_of(read(fd, buffer, capacity - 1));
    if (fd >= 0)
        close(fd);
    ((char *)buffer)[size] = '\0';
    return size;
}

int proc_maps(pid_t pid, const char *name)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/maps", pid);
    struct buffer maps = HEAP_BUFFER;
    int found = file_read(path, SIZE_MAX, &maps) && maps.size
                    ? !!memmem(maps.data, maps.size, name, strlen(name))
                    : -1;
    buffer_clear(&maps);
    return found;
}

bool proc_avoids_glibc(pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/exe", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    enum executable_format format = executable_read(path, fd, pread64).format;
    if (fd >= 0)
        close(fd);
    return format == FORMAT_STATIC || format == FORMAT_GO || format == FORMAT_MUSL ||
           format == FORMAT_FOREIGN_ELF;
}

long proc_status(pid_t pid, const char *field)
{
    char status[4096];
    char label[32];
    proc_read(pid, "status", status, sizeof status);
    int label_size = snprintf(label, sizeof label, "\n%s:", field);
    const char *line = strstr(status, label);
    return line ? strtol(line + label_size, NULL, 10) : 0;
}

char proc_state(pid_t pid)
{
    /* The process's own `stat` would add up all its threads. */
    char name[32];
    char line[64];
    (void)snprintf(name, sizeof name, "task/%d/stat", pid);
    proc_read(pid, name, line, sizeof line);
    const char *name_end = strrchr(line, ')');
    return (char)(name_end && name_end[1] ? name_end[2] : '\0');
}

size_t proc_peek(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    struct iovec there = {(void *)(uintptr_t)address, size};
    return size_of(process_vm_readv(pid, &(struct iovec){buffer, size}, 1, &there, 1, 0));
}

size_t proc_poke(pid_t pid, uint64_t address, const void *buffer, size_t size)
{
    struct iovec there = {(void *)(uintptr_t)address, size};
    return size_of(process_vm_writev(pid, &(struct iovec){(void *)buffer, size}, 1, &there, 1, 0));
}

const char *proc_own_file(void)
{
    static char path[PATH_MAX];
    /* A file that has been replaced since the start is still there through the link. */
    return realpath("/proc/self/exe", path) ? path : "/proc/self/exe";
}
