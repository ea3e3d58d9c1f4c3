/* A process's children and descendants, as /proc lists them. */
#ifndef SNAG_CONTROL_UTIL_OFFSPRING_H
#define SNAG_CONTROL_UTIL_OFFSPRING_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

/* The names of the children, by pid, as a new reference. None of these pids can be reused before it
 * is reaped. One that sends no signal at its end is a helper of snag's, and is left out. */
json_t *offspring_list(pid_t parent);

struct descendant {
    pid_t pid; /* 0 ends a list */
    pid_t parent;
    char state; /* as in proc(5) */
};

/* All that are alive below `root`, but for `spared` and its own. For free(). */
struct descendant *offspring_descendants(pid_t root, pid_t spared);

/* Starts a program in a session of its own, with no input, default signals, and both outputs going
 * to `output_fd`. -1 with errno on failure. */
pid_t offspring_start(char *const *argv, char *const *environment, int output_fd);

/* Whether we have any child, dead or alive. */
bool offspring_exist(void);

/* Kills and reaps all our descendants, if we are their subreaper. For single-threaded callers. */
void offspring_kill_all(void);

#endif
