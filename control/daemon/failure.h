/* Filling in a `struct daemon_error`. */
#ifndef SNAG_CONTROL_DAEMON_FAILURE_H
#define SNAG_CONTROL_DAEMON_FAILURE_H

#include "control/daemon/daemon.h"

/* Always false, for the caller to return. */
bool daemon_fail(struct daemon_error *error, enum daemon_failure kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
