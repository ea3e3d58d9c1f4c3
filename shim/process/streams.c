#include "shim/process/streams.h"

#include "shim/calls/discover.h"
#include "shim/calls/host_write.h"
#include "shim/conn/line.h"

#include <stdio_ext.h>
#include <wchar.h>

/* libc's own, which unlike any that the host puts in their place are never freed. */
static FILE *standard[2];

void streams_start(void)
{
    standard[STDIN_FILENO] = stdin;
    standard[STDOUT_FILENO] = stdout;
    line_await(STDOUT_FILENO, DEFAULT_DRAIN_NS);
    line_await(STDERR_FILENO, DEFAULT_DRAIN_NS);
}

/* setvbuf gives an unbuffered stream one byte of buffer, and only a transfer orients it. */
static bool has_transferred(FILE *stream)
{
    return __fbufsize(stream) > 1 || fwide(stream, 0) != 0;
}

void streams_notice(FILE *stream)
{
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO && attachment.started; fd++) {
        bool was_used = (!stream || stream == standard[fd]) && has_transferred(standard[fd]);
        struct conn *conn = was_used ? conn_tracked(fd) : NULL;
        if (conn)
            host_write_give_up(conn, fd, "the program used the socket through stdio" USE_RELAY);
    }
}
