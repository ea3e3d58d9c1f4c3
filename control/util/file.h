/* Whole files, in buffers on the heap. Each function sets errno when it fails. */
#ifndef SNAG_CONTROL_UTIL_FILE_H
#define SNAG_CONTROL_UTIL_FILE_H

#include "core/base/text.h"

#include <sys/types.h>

/* Exits when memory runs out, so a change to such a buffer cannot fail. */
extern const struct runtime heap_runtime;
#define HEAP_BUFFER ((struct buffer){.runtime = &heap_runtime})

/* Both add to `content`, and give EFBIG past the limit. The second leaves the offset alone. */
bool file_read(const char *path, size_t limit_bytes, struct buffer *content);
bool file_read_at(int fd, size_t limit_bytes, struct buffer *content);

/* A reader finds the old file or all of the new one. */
bool file_replace(const char *path, struct text content, mode_t mode);

/* A descriptor at the start of a file that is in no folder, or -1. */
int file_in_memory(const char *name, struct text content);

#endif
