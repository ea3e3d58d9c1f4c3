#include "shim/calls/host_shutdown.h"

#include "shim/drive/advance.h"
#include "shim/drive/visit.h"
#include "shim/io/input.h"
#include "shim/io/lookahead.h"
#include "shim/io/output.h"
#include "shim/wait/readiness.h"

/* What has arrived can still be read when it is due, and the end comes straight after it. */
static void shut_input(struct link *link, int fd)
{
    REAL(shutdown)(fd, SHUT_RD);
    if (!link_is_gated(link))
        return;
    readiness_doubt(link);
    input_claim(link);
    lookahead_advance(link);
    link_advance(link);
    if (flow_is_hung(&link->flow, link->in))
        flow_cut(&link->flow, CUT_HALF_CLOSE, link->in);
    else if (!link_input(link)->queue.waiting)
        flow_hurry(&link->flow, link->in, NULL);
}

int host_shutdown(struct conn *conn, int fd, int how)
{
    if ((unsigned)how > SHUT_RDWR || !conn_enter(conn, fd))
        return (int)from_libc(REAL(shutdown)(fd, how));
    struct link *link = conn->link;
    int result = 0;
    if (!link || conn->state != CONN_OPEN || link->failure.broken) {
        result = (int)from_libc(REAL(shutdown)(fd, how));
    } else if (flow_whole_cut(&link->flow) == CUT_RESET) {
        result = -ENOTCONN;
    } else {
        if (how != SHUT_WR)
            shut_input(link, fd);
        if (how != SHUT_RD)
            output_shut_down(link);
    }
    conn_leave(conn);
    return result;
}
