#include "control/daemon/wardens.h"

#include "control/daemon/parts.h"
#include "control/util/memory.h"
#include "core/shared/nodes.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ORDERS_MAX 16 /* that one warden has yet to answer */

struct awaited_order {
    unsigned answers_due;
    char *problem;
    void (*done)(void *context, const char *problem);
    void *context;
};

struct warden {
    struct warden *next;
    struct daemon *daemon;
    struct event *tie;
    char name[NODE_NAME_BYTES];
    bool is_service;
    enum node_state state;
    struct awaited_order *orders[ORDERS_MAX]; /* the oldest first */
    unsigned order_count;
};

static void settle(struct awaited_order *order, const char *problem)
{
    if (*problem && !order->problem)
        order->problem = must(strdup(problem));
    if (--order->answers_due)
        return;
    order->done(order->context, order->problem);
    free(order->problem);
    free(order);
}

static void take_answer(struct warden *warden, const char *problem)
{
    struct awaited_order *order = warden->orders[0];
    warden->order_count--;
    for (unsigned i = 0; i < warden->order_count; i++)
        warden->orders[i] = warden->orders[i + 1];
    settle(order, problem);
}

static void dismiss(struct warden *warden, const char *reason)
{
    struct warden **place = &warden->daemon->wardens;
    while (*place != warden)
        place = &(*place)->next;
    *place = warden->next;
    while (warden->order_count)
        take_answer(warden, reason);
    int fd = event_get_fd(warden->tie);
    event_free(warden->tie);
    close(fd);
    free(warden);
}

static void on_report(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct warden *warden = context;
    struct daemon *daemon = warden->daemon;
    struct warden_report report;
    ssize_t size = recv(fd, &report, sizeof report, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    daemon_announce_change(daemon);
    if (size != sizeof report || report.state >= NODE_STATES) {
        dismiss(warden, "the snag that ran it has ended");
        return;
    }
    report.problem[sizeof report.problem - 1] = '\0';
    warden->state = report.state;
    if (report.state == NODE_EXITED && warden->is_service && !report.is_answer &&
        daemon->on_service_end)
        daemon->on_service_end(report.wait_status, daemon->context);
    if (report.is_answer && warden->order_count)
        take_answer(warden, report.problem);
    else if (*report.problem)
        feed_post_notice(&daemon->feed, report.problem);
}

void wardens_add(struct daemon *daemon, const char *name, int fd, bool is_service)
{
    struct warden *warden = allocate(1, sizeof *warden);
    *warden = (struct warden){daemon->wardens, daemon,
                              must(event_new(event_get_base(daemon->tick_timer), fd,
                                             EV_READ | EV_PERSIST, on_report, warden)),
                              .is_service = is_service,
                              .state = is_service ? NODE_STARTING : NODE_RUNNING};
    memccpy(warden->name, name, '\0', sizeof warden->name - 1);
    daemon->wardens = warden;
    event_add(warden->tie, NULL);
    struct board *board = daemon->memory.board;
    atomic_store(&board->nodes.has_run[nodes_enrol(board, name)], true);
}

void wardens_admit(struct daemon *daemon, const char *name, int connection_fd)
{
    int ends[2];
    if (!nodes_name_is_valid(name) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return;
    struct parcel parcel;
    sendmsg(connection_fd, parcel_pack(&parcel, ATTACH_REPLY, strlen(ATTACH_REPLY), ends[1]),
            MSG_NOSIGNAL | MSG_DONTWAIT);
    close(ends[1]);
    wardens_add(daemon, name, ends[0], false);
}

bool wardens_order(struct daemon *daemon, const char *name, enum order order,
                   void (*done)(void *context, const char *problem), void *context)
{
    if (!wardens_describe(daemon, name, &(enum node_state){0}, &(bool){0}))
        return false;
    struct awaited_order *awaited = allocate(1, sizeof *awaited);
    *awaited = (struct awaited_order){1, NULL, done, context};
    const char *problem = "";
    for (struct warden *warden = daemon->wardens; warden; warden = warden->next) {
        if (strcmp(warden->name, name) != 0)
            continue;
        if (warden->order_count == ORDERS_MAX) {
            problem = "16 earlier actions on it are not done yet";
            continue;
        }
        /* If this fails, the tie has closed, which answers the order. */
        send(event_get_fd(warden->tie), &(uint8_t){order}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        warden->orders[warden->order_count++] = awaited;
        awaited->answers_due++;
    }
    settle(awaited, problem);
    return true;
}

bool wardens_describe(const struct daemon *daemon, const char *name, enum node_state *state,
                      bool *is_service)
{
    bool found = false;
    for (const struct warden *warden = daemon->wardens; warden; warden = warden->next) {
        if (strcmp(warden->name, name) != 0)
            continue;
        *state = found && *state < warden->state ? *state : warden->state;
        *is_service = (found && *is_service) || warden->is_service;
        found = true;
    }
    return found;
}

void wardens_close(struct daemon *daemon)
{
    for (struct warden *warden = daemon->wardens, *next; warden; warden = next) {
        next = warden->next;
        dismiss(warden, "the daemon is stopping");
    }
}
