#include "shim/streams.h"

#include "shim/line.h"
#include "shim/outbound.h"

#include <stdio_ext.h>

/* libc's own, which unlike any that the host puts in their place are never freed. */
static FILE *standard[2];

void streams_start(void)
{
    standard[STDIN_FILENO] = stdin;
    standard[STDOUT_FILENO] = stdout;
    line_await(STDOUT_FILENO, false);
    line_await(STDERR_FILENO, false);
}

void streams_notice(FILE *stream)
{
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO && session.started; fd++) {
        bool was_used = (!stream || stream == standard[fd]) && __fbufsize(standard[fd]);
        struct conn *conn = was_used ? conn_tracked(fd) : NULL;
        if (conn)
            outbound_give_up(conn, fd, "the program used the socket through stdio");
    }
}
