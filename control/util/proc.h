/* Looking into another process or thread. */
#ifndef SNAG_CONTROL_UTIL_PROC_H
#define SNAG_CONTROL_UTIL_PROC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads the start of /proc/PID/NAME, and puts a NUL after it. Returns its size, or 0. */
size_t proc_read(pid_t pid, const char *name, void *buffer, size_t capacity);

/* A number in its `status`, such as "Tgid", or 0. */
long proc_status(pid_t pid, const char *field);

/* The letter for its state, such as S, or 0 if it has gone. */
char proc_state(pid_t pid);

/* 1 if a file that it has mapped has `name` in its path, 0 if none has, and -1 if that is hidden.
 */
int proc_maps(pid_t pid, const char *name);

/* Whether it is a Go, static, musl or foreign program, whose calls no preload sees. */
bool proc_avoids_glibc(pid_t pid);

/* The path of this binary. Started through /proc/self/exe, a process would be named "exe". */
const char *proc_own_file(void);

/* Reads or writes its memory, up to the first page that is not there. Each returns how much. */
size_t proc_peek(pid_t pid, uint64_t address, void *buffer, size_t size);
size_t proc_poke(pid_t pid, uint64_t address, const void *buffer, size_t size);

#endif
