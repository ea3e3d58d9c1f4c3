/* Reads the arguments of env(1), to learn which program it will start, and how. */
#ifndef SNAG_CONTROL_LAUNCHER_ENV_LINE_H
#define SNAG_CONTROL_LAUNCHER_ENV_LINE_H

#include <stddef.h>

/* Words, as glibc's argz vector. `text` is for free(). */
struct words {
    char *text;
    size_t size;
};

enum env_outcome {
    ENV_STARTS_PROGRAM,
    ENV_STARTS_NOTHING,
    ENV_DROPS_LIBRARY,
    ENV_NOT_UNDERSTOOD,
};

/* Takes `env` and its own arguments off the front of `command`. If they set PATH, frees and
 * replaces `*search_path`. */
enum env_outcome env_line_consume(struct words *command, char **search_path);

#endif
