/* What a daemon is made of, for its own files. */
#ifndef SNAG_CONTROL_DAEMON_PARTS_H
#define SNAG_CONTROL_DAEMON_PARTS_H

#include "control/daemon/auth.h"
#include "control/daemon/deputy.h"
#include "control/daemon/feed.h"
#include "control/daemon/listener.h"
#include "control/daemon/stats.h"
#include "control/daemon/subscribers.h"
#include "control/daemon/thread.h"
#include "control/daemon/tls_relay.h"

#include <sys/stat.h>

struct daemon {
    struct shared_memory memory;
    struct heartbeat *heartbeat;
    struct deputy *deputy;
    struct rulebook book;
    struct feed feed;
    struct stats stats;
    struct subscribers *subscribers;
    struct jobs *jobs;
    struct tls_relay *tls; /* or NULL */

    char *socket_path;
    struct stat socket_file; /* as it was made */
    struct listener *local;
    char *dashboard_url;
    struct auth auth;
    struct listener *remote;

    struct event *drain_timer;
    struct event *chores_timer;
    struct event *tick_timer;
    struct waiter *waiters; /* of GET /v1/wait */
    struct warden *wardens;
    bool has_clock;
    int32_t clock_reviews[BOARD_PROCESSES]; /* the pid that each slot had at its last */
    char *rules_file_error;                 /* or NULL */
    bool is_proxy;
    bool ends_last;
    bool is_stopping;
    uint64_t chores_done;
    double started_unix_s;

    void (*on_event)(const struct daemon_event *event, void *context);
    void (*on_service_end)(int wait_status, void *context);
    void *context;
};

/* As GET /v1/state. A new reference. */
json_t *daemon_state(const struct daemon *daemon);

/* The event `tick`. Takes over the reference to `sample`, and returns a new one. */
json_t *daemon_tick(struct daemon *daemon, json_t *sample);

/* Posts a notice if the rule may not do what it seems to, and adds that to the request's answer
 * unless it is NULL. */
void daemon_warn_of_rule(struct daemon *daemon, const struct entry *entry,
                         struct evhttp_request *request);

/* Posts a notice for each new process that a changed clock does not reach. With a `request`, warns
 * of them all in its answer. */
void daemon_review_clocks(struct daemon *daemon, struct evhttp_request *request);

/* Has a tick sent soon. Changes that come close together share one. */
void daemon_announce_change(struct daemon *daemon);

#endif
