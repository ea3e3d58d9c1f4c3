/* Go, static and musl programs resolve names without glibc, so no hook sees their lookups. */
#ifndef SNAG_CONTROL_RELAY_RESOLVERS_H
#define SNAG_CONTROL_RELAY_RESOLVERS_H

#include "control/relay/owner.h"

/* The process dials something. If it is such a program, reports the rules that need its lookups. */
void resolvers_note_dial(struct owner *owner, pid_t tid);

/* The process has the hooks, but has made a lookup without the rules. */
void resolvers_note_unseen(struct owner *owner, pid_t tid);

#endif
