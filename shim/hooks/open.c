/* The calls that open a file, which may be one that the program trusts. */
#include "shim/process/trust.h"
#include "shim/runtime/real.h"

#include <string.h>

static int opened(int fd, int flags)
{
    if (trust_is_wanted() && fd >= 0 && (flags & (O_ACCMODE | O_DIRECTORY | O_PATH)) == O_RDONLY)
        trust_review(fd, NULL);
    return fd;
}

/* The last argument is there only if the call can create a file. */
#define MODE_AFTER(flags)                                                                          \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, flags);                                                                \
        bool creates = ((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE;                      \
        mode_t mode = creates ? va_arg(arguments, mode_t) : 0;                                     \
        va_end(arguments);                                                                         \
        mode;                                                                                      \
    })

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): glibc's own names, under _FORTIFY_SOURCE */
#define OPEN_HOOKS(size)                                                                           \
    SNAG_HOOK int open##size(const char *path, int flags, ...)                                     \
    {                                                                                              \
        return opened(REAL(open##size)(path, flags, MODE_AFTER(flags)), flags);                    \
    }                                                                                              \
    SNAG_HOOK int openat##size(int folder, const char *path, int flags, ...)                       \
    {                                                                                              \
        return opened(REAL(openat##size)(folder, path, flags, MODE_AFTER(flags)), flags);          \
    }                                                                                              \
    SNAG_HOOK int __open##size##_2(const char *path, int flags)                                    \
    {                                                                                              \
        return opened(REAL(__open##size##_2)(path, flags), flags);                                 \
    }                                                                                              \
    SNAG_HOOK FILE *fopen##size(const char *path, const char *mode)                                \
    {                                                                                              \
        FILE *file = REAL(fopen##size)(path, mode);                                                \
        if (trust_is_wanted() && file && *mode == 'r' && !strchr(mode, '+'))                       \
            trust_review(fileno(file), __builtin_return_address(0));                               \
        return file;                                                                               \
    }

OPEN_HOOKS()
OPEN_HOOKS(64)
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
