/* What an executable file says about how it is started. The file may be cut short or hostile. */
#ifndef SNAG_CORE_SHARED_EXECUTABLE_H
#define SNAG_CORE_SHARED_EXECUTABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define EXECUTABLE_LINE_MAX 256 /* of a `#!` line, as in the kernel */

enum executable_format {
    FORMAT_UNREADABLE,
    FORMAT_TEXT, /* with no `#!` line */
    FORMAT_SCRIPT,
    FORMAT_DYNAMIC, /* for the same machine as snag, and none of the next four */
    FORMAT_LOADER,
    FORMAT_STATIC,
    FORMAT_GO,
    FORMAT_MUSL,
    FORMAT_FOREIGN_ELF,
    FORMAT_OTHER, /* binary, and not a program that Linux knows */
};

struct executable {
    enum executable_format format;
    /* A script's interpreter, or a native program's loader. Empty for a static program. */
    char interpreter[EXECUTABLE_LINE_MAX];
    char argument[EXECUTABLE_LINE_MAX]; /* the rest of the `#!` line */
    char machine[48];                   /* of any ELF file, such as "32-bit x86" */
};

/* Reads the file at `path`, open as `fd`, with a function like pread. `fd` may be negative. */
typedef ssize_t executable_reader(int fd, void *buffer, size_t size, off64_t offset);
struct executable executable_read(const char *path, int fd, executable_reader *read_file);

#endif
