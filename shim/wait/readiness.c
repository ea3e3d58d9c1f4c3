#include "shim/wait/readiness.h"

#include "shim/conn/options.h"
#include "shim/wait/epoll_entry.h"
#include "shim/wait/sleepers.h"

#include <limits.h>

#define ALL_EVENTS (READ_EVENTS | WRITE_EVENTS | POLLRDHUP | POLLHUP | POLLERR)

unsigned readiness_of_kernel(struct link *link)
{
    if (!link->readiness.knows_kernel)
        link->readiness.kernel_events = kernel_events(link->conn->fd);
    link->readiness.knows_kernel = true;
    return link->readiness.kernel_events;
}

void readiness_doubt(struct link *link)
{
    link->readiness.knows_kernel = false;
}

void readiness_note(struct link *link, unsigned events)
{
    link->readiness.edges |= events;
}

void readiness_note_call(struct link *link)
{
    link->readiness.noticed = true;
    readiness_doubt(link);
}

void readiness_note_drained(struct link *link)
{
    if (!link->readiness.is_virtual) /* the kernel has told the host of those bytes */
        link->readiness.edges &= ~READ_EVENTS;
}

void readiness_note_refusal(struct link *link)
{
    link->readiness.was_refused = true;
}

void readiness_block_writes(struct link *link)
{
    link->readiness.write_blocked = true;
}

static bool takes_writes(const struct link *link)
{
    return flow_sender(&link->flow, link->out) == SENDER_OPEN && !link->failure.broken;
}

static void follow_room(struct link *link)
{
    if (!link->readiness.write_blocked && !link_output(link)->queue.bytes)
        return;
    if (takes_writes(link) && !link_room(link, link->out)) {
        link->readiness.write_blocked = true;
    } else if (link->readiness.write_blocked &&
               (!takes_writes(link) || flow_is_roomy(&link->flow, link->out))) {
        link->readiness.write_blocked = false;
        link->readiness.edges |= WRITE_EVENTS;
    }
}

bool readiness_owns_input(struct link *link)
{
    const struct stream *input = link_input(link);
    return link_is_gated(link) || link->input.borrowed_bytes || input->queue.waiting ||
           input->state == STREAM_ENDING || flow_sender(&link->flow, link->in) == SENDER_IGNORED ||
           flow_whole_cut(&link->flow);
}

static bool is_virtual(struct link *link)
{
    return link->dial.state != DIAL_KERNEL || link->failure.error ||
           link->readiness.write_blocked || link_input(link)->queue.bytes ||
           readiness_owns_input(link) ||
           (link->output.host_shut_down && !link->output.fin_sent && !link->failure.broken);
}

static unsigned events_now(struct link *link)
{
    const struct stream *input = link_input(link);
    uint64_t low_water =
        link->conn->family == AF_UNIX || link->failure.broken ? 1 : link->options.low_water;
    unsigned readable = input->queue.ready_bytes >= low_water ? READ_EVENTS : 0;
    unsigned failed = link->failure.error ? POLLERR : 0;
    if (link->dial.state == DIAL_HELD || link->dial.state == DIAL_DUE)
        return 0;
    /* The bytes before a reset come first, as they would over a network. */
    if (link->dial.state == DIAL_FAILED || flow_whole_cut(&link->flow) == CUT_RESET)
        return readable ? readable : (ALL_EVENTS & ~POLLERR) | failed;

    unsigned kernel = readiness_of_kernel(link);
    unsigned events = kernel | readable | failed;
    if (readiness_owns_input(link)) {
        events &= ~(READ_EVENTS | POLLPRI | POLLRDHUP | POLLHUP);
        events |= readable;
        if (input->state == STREAM_ENDED)
            events |= READ_EVENTS | POLLRDHUP | (link->output.fin_sent ? 0 : kernel & POLLHUP);
    }
    if (link->output.host_shut_down && (events & POLLRDHUP))
        events |= POLLHUP;
    if (link->conn->state == CONN_OPEN && !takes_writes(link))
        events |= WRITE_EVENTS;
    return link->readiness.write_blocked ? events & ~WRITE_EVENTS : events;
}

static void wake_waiters(struct conn *conn)
{
    if (!conn->waiters)
        return;
    atomic_fetch_add(&conn->wakeups, 1);
    futex_wake(&conn->wakeups, INT_MAX);
}

bool readiness_publish(struct link *link)
{
    struct conn *conn = link->conn;
    follow_room(link);
    bool was_virtual = link->readiness.is_virtual;
    link->readiness.is_virtual = conn->descriptors && is_virtual(link);
    bool observed = link->readiness.is_virtual || conn->waiters;
    if (!observed && !was_virtual && !link->readiness.edges)
        return true;

    unsigned events = observed ? events_now(link) : 0;
    unsigned news = observed ? (events & ~link->readiness.events) | (events & link->readiness.edges)
                             : link->readiness.edges;
    link->readiness.events = events;
    link->readiness.edges = 0;
    if (news || link->dial.state == DIAL_DUE || was_virtual != link->readiness.is_virtual)
        wake_waiters(conn);
    /* A host that waits past the hooks, and for an edge, has had the only one that it would get. */
    if (link->readiness.was_refused && (news & READ_EVENTS)) {
        link->readiness.was_refused = false;
        if (!conn->epoll_entries && !conn->sleepers && !conn->waiters)
            options_announce_input(link);
    }
    sleepers_wake(conn, was_virtual != link->readiness.is_virtual ? ALL_EVENTS : news);
    return epoll_entries_publish(conn, link->readiness.is_virtual, events, news);
}

void readiness_withdraw(struct link *link)
{
    wake_waiters(link->conn);
    if (!link->readiness.is_virtual && !link->readiness.write_blocked)
        return;
    sleepers_wake(link->conn, ALL_EVENTS);
    epoll_entries_publish(link->conn, false, 0, ALL_EVENTS);
}

void readiness_forked(struct link *link)
{
    link->readiness.events = 0;
    readiness_doubt(link);
}
