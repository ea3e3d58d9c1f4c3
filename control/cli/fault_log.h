/* Events as lines for people: coloured on a terminal, and never more than can be read. */
#ifndef SNAG_CONTROL_CLI_FAULT_LOG_H
#define SNAG_CONTROL_CLI_FAULT_LOG_H

#include "control/daemon/daemon.h"

#include <stdio.h>

#define FAULT_LOG_MEMORY 1024

/* Each type of event has its own allowance, so that faults cannot crowd out a warning. */
struct fault_log {
    bool coloured;
    bool quiet; /* only skipped faults and notices are shown */
    unsigned shown[EVENT_TYPES];
    uint64_t left_out;
    uint64_t told[FAULT_LOG_MEMORY]; /* hashes of a rule with a reason for which it was skipped */
};

/* True for a terminal, unless NO_COLOR is set or TERM is `dumb`. */
bool fault_log_wants_colour(int fd);

/* Writes `prefix`, the printable `text` in the colour of its type, and a newline. */
void fault_log_line(FILE *stream, bool coloured, enum event_type type, const char *prefix,
                    const char *text);

/* Shows the event on stderr, if the allowance lasts. A rule's reason for a skip is shown once. */
void fault_log_event(struct fault_log *log, const struct daemon_event *event);

/* Says how many were left out, and renews the allowance. Call it each second, and at the end. */
void fault_log_tick(struct fault_log *log);

#endif
