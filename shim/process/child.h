/* A program that the host starts: whether it will have faults, and the report if it will not.
 *
 * Outside the guard. Each function may be called in a vfork child, and keeps errno. */
#ifndef SNAG_SHIM_PROCESS_CHILD_H
#define SNAG_SHIM_PROCESS_CHILD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct child {
    const char *path;
    bool is_searched; /* for, in PATH */
    char *const *environment;

    /* The findings. */
    char name[64];
    const char *obstacle; /* what it is or has, that keeps faults from it; or NULL */
    const char *remedy;
    bool shuns_library; /* loading libsnag.so would print an error, or be the end of it */
};

void child_examine(struct child *child);

/* How many bytes child_strip needs. */
size_t child_stripped_bytes(const struct child *child);

/* Its environment, without the library if it shuns that. */
char *const *child_strip(const struct child *child, char **memory);

/* Takes the library out of this process's own environment, for a child that gets no other. */
void child_strip_in_place(void);

/* No hook will order its writes, so the bytes that are held for its descriptors go out first. */
void child_make_way(const struct child *child, bool is_exec);

void child_report(const struct child *child, int32_t pid);

#endif
