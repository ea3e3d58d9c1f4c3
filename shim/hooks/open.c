/* The calls that open a file, which may be one that the program trusts. */
#include "shim/process/trust.h"
#include "shim/runtime/real.h"

#include <string.h>

OUT_OF_LINE static int opened(int fd, int flags)
{
    if (fd >= 0 && (flags & (O_ACCMODE | O_DIRECTORY | O_PATH)) == O_RDONLY)
        trust_review(fd, NULL);
    return fd;
}

/* Without --tls the hook ends in a jump to libc, since a server may open a file for each request.
 */
#define OPENED(call, flags) (trust_is_wanted() ? opened(call, flags) : (call))

/* libc ignores the mode unless the call can create a file, so it is passed on whatever it is. */
#define MODE_AFTER(flags)                                                                          \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, flags);                                                                \
        mode_t given = va_arg(arguments, mode_t);                                                  \
        va_end(arguments);                                                                         \
        given;                                                                                     \
    })

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): glibc's own names, under _FORTIFY_SOURCE */
#define OPEN_HOOKS(size)                                                                           \
    SNAG_HOOK int open##size(const char *path, int flags, ...)                                     \
    {                                                                                              \
        mode_t mode = MODE_AFTER(flags);                                                           \
        return OPENED(REAL(open##size)(path, flags, mode), flags);                                 \
    }                                                                                              \
    SNAG_HOOK int openat##size(int folder, const char *path, int flags, ...)                       \
    {                                                                                              \
        mode_t mode = MODE_AFTER(flags);                                                           \
        return OPENED(REAL(openat##size)(folder, path, flags, mode), flags);                       \
    }                                                                                              \
    SNAG_HOOK int __open##size##_2(const char *path, int flags)                                    \
    {                                                                                              \
        return OPENED(REAL(__open##size##_2)(path, flags), flags);                                 \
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
