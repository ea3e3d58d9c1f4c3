/* A connection that is the process's stdin, stdout or stderr. stdio reaches it past the hooks, and
 * only a stream's buffer shows, afterwards, that it has. Outside the guard. */
#ifndef SNAG_SHIM_PROCESS_STREAMS_H
#define SNAG_SHIM_PROCESS_STREAMS_H

#include <stdio.h>

/* Before main. Waits for what another process holds for stdout or stderr, which stdio would
 * overtake. */
void streams_start(void);

/* If the stream, or with NULL any of them, has been used on a connection, ends its faults. */
void streams_notice(FILE *stream);

#endif
