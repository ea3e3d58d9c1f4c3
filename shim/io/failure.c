#include "shim/io/failure.h"

#include "shim/wait/readiness.h"

void failure_time_out(struct link *link)
{
    link->failure.has_timed_out = true;
    flow_cut(&link->flow, CUT_RESET, link->out);
}

OUT_OF_LINE void failure_note(struct link *link, int error)
{
    if (link->deafness.is_deaf && flow_is_dead(&link->flow))
        failure_time_out(link);
    if (error && !flow_whole_cut(&link->flow))
        link->failure.error = error;
    link->failure.broken = true;
    readiness_doubt(link);
    readiness_note(link, READ_EVENTS | WRITE_EVENTS | POLLERR | POLLHUP);
    flow_let_go(&link->flow, NULL);
    flow_discard(&link->flow, link->out);
}

void failure_set(struct link *link, int error)
{
    link->failure.error = error;
}

int failure_take(struct link *link)
{
    int error = link->failure.error;
    link->failure.error = 0;
    return error;
}

bool failure_is_anothers(struct link *link)
{
    return link->conn->plan.scope.is_shared &&
           (kernel_events(link->conn->fd) & (POLLERR | POLLHUP)) == (POLLERR | POLLHUP);
}
