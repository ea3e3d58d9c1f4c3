#include "control/util/file.h"

#include "control/util/memory.h"
#include "control/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *take(size_t size)
{
    return must(malloc(size));
}

const struct runtime heap_runtime = {.take = take, .give = memory_give};

static bool read_all(int fd, bool seeks, size_t limit_bytes, struct buffer *content)
{
    char block[65536];
    for (size_t total = 0; total <= limit_bytes;) {
        ssize_t size =
            seeks ? pread(fd, block, sizeof block, (off_t)total) : read(fd, block, sizeof block);
        if (size <= 0)
            return !size;
        buffer_add(content, (struct text){block, (size_t)size});
        total += (size_t)size;
    }
    errno = EFBIG;
    return false;
}

bool file_read(const char *path, size_t limit_bytes, struct buffer *content)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read_all(fd, false, limit_bytes, content);
    if (fd >= 0)
        close(fd);
    return is_read;
}

bool file_read_at(int fd, size_t limit_bytes, struct buffer *content)
{
    return read_all(fd, true, limit_bytes, content);
}

static bool fill(int fd, struct text content)
{
    return pwrite(fd, content.data, content.size, 0) == (ssize_t)content.size;
}

bool file_replace(const char *path, struct text content, mode_t mode)
{
    char *draft = text_printf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool is_done =
        fd >= 0 && fill(fd, content) && fchmod(fd, mode) == 0 && rename(draft, path) == 0;
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !is_done)
        unlink(draft);
    free(draft);
    return is_done;
}

int file_in_memory(const char *name, struct text content)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0 || fill(fd, content))
        return fd;
    close(fd);
    return -1;
}
