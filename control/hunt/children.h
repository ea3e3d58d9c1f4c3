/* Starting programs, and making sure that none outlives us. For single-threaded callers. */
#ifndef SNAG_CONTROL_HUNT_CHILDREN_H
#define SNAG_CONTROL_HUNT_CHILDREN_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

/* From now on, descendants whose parent ends become our children, even those that daemonize. */
void children_adopt_orphans(void);

/* Starts `arguments` (an array of strings) in a session of its own, with no input, default
 * signals, and both outputs going to `output_fd`. -1 with errno on failure. */
pid_t children_start(const json_t *arguments, char *const *environment, int output_fd);

/* Whether we have any child, dead or alive. */
bool children_exist(void);

/* Kills and reaps all our descendants. */
void children_kill_all(void);

#endif
