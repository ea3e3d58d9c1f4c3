/* A process's children, as /proc lists them. */
#ifndef SNAG_CONTROL_UTIL_OFFSPRING_H
#define SNAG_CONTROL_UTIL_OFFSPRING_H

#include <jansson.h>
#include <sys/types.h>

/* Their names, by pid, as a new reference. None of these pids can be reused before it is reaped. */
json_t *offspring_list(pid_t parent);

#endif
