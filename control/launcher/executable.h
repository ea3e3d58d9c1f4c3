/* What an executable file says about how it is started. The file may be cut short or hostile. */
#ifndef SNAG_CONTROL_LAUNCHER_EXECUTABLE_H
#define SNAG_CONTROL_LAUNCHER_EXECUTABLE_H

#include <stdbool.h>

#define EXECUTABLE_LINE_MAX 256 /* of a `#!` line, as in the kernel */

enum executable_format {
    FORMAT_UNREADABLE,
    FORMAT_TEXT, /* with no `#!` line */
    FORMAT_SCRIPT,
    FORMAT_NATIVE_ELF, /* for the same machine as snag */
    FORMAT_FOREIGN_ELF,
    FORMAT_OTHER, /* binary, and not a program that Linux knows */
};

struct executable {
    enum executable_format format;
    /* A script's interpreter, or a native program's loader. Empty for a static program. */
    char interpreter[EXECUTABLE_LINE_MAX];
    char argument[EXECUTABLE_LINE_MAX]; /* the rest of the `#!` line */
    char machine[48];                   /* of any ELF file, such as "32-bit x86" */
    bool is_go;
};

struct executable executable_read(const char *path);

#endif
