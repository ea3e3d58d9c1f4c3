/* The daemon: the rules in force, the mappings shared with hosts, and the API of docs/api.md.
 *
 * It runs on the caller's event base, from one thread, and several may live in one process. The
 * loop must keep turning: hosts take a daemon whose heartbeat stops for dead. Its descriptors are
 * all close-on-exec. The caller must ignore or block SIGPIPE. */
#ifndef SNAG_CONTROL_DAEMON_DAEMON_H
#define SNAG_CONTROL_DAEMON_DAEMON_H

#include "control/tls/options.h"
#include "core/shared/board.h"

#include <jansson.h>

#define DAEMON_DEFAULT_DASHBOARD "127.0.0.1:7624"
#define DAEMON_BODY_MAX_BYTES (32 << 20) /* of a request to the API */

#define WARNING_HEADER "Snag-Warning"
#define WARNINGS_MAX 32 /* in one answer */

struct daemon;
struct event_base;

/* An event from the board: in range, terminated, and with secrets removed. Its texts are still
 * bytes from the wire, so show it through one of the two functions below. */
struct daemon_event {
    struct event raw;
    const char *rule;  /* the rule's id, or NULL */
    uint64_t sequence; /* from 1 */
    bool is_echo;      /* a skipped fault for which a notice has given the reason */
};

/* One printable line, with no newline, for free(). */
char *daemon_event_text(const struct daemon_event *event);

/* As in GET /v1/events. A new reference. */
json_t *daemon_event_json(const struct daemon_event *event);

/* The line of daemon_event_text, from the JSON form. */
char *daemon_event_text_from_json(const json_t *event);

/* Zero means the default, for all but `socket_path`. Nothing here need outlive daemon_open. */
struct daemon_options {
    const char *socket_path;
    const char *socket_group; /* a name or a number, whose members may use it too */
    /* HOST:PORT, or NULL for none. Port 0 takes a free one. */
    const char *dashboard;
    bool dashboard_may_move; /* to a free port, if that one is taken */
    const char *token;       /* default: random */
    const char *seed;        /* default: the document's, or else random */
    const json_t *document;  /* the first rules, as PUT /v1/rules takes them */
    bool trace;              /* also report each connection and HTTP request */
    uint64_t queue_limit_bytes;
    uint64_t queue_total_bytes;
    uint64_t drain_ns;
    struct tls_options tls;
    bool has_clock;   /* --clock */
    bool is_starting; /* no rule acts, and its state is not `ready`, until daemon_note_ready */
    bool is_proxy;
    bool ends_last; /* no program of its own is started after it has closed */

    /* Called for every event, possibly 100,000 times a second. It must not call the daemon, and
     * `event` is gone when it returns. */
    void (*on_event)(const struct daemon_event *event, void *context);
    void (*on_service_end)(int wait_status, void *context); /* by itself, once it was ready */
    void *context;
};

enum daemon_failure {
    DAEMON_FAILED,
    DAEMON_SOCKET_IN_USE, /* something live listens there */
    DAEMON_BAD_OPTION,
    DAEMON_BAD_RULES,
};

struct daemon_error {
    enum daemon_failure kind;
    char text[512];
};

/* Hosts can attach once this returns. NULL on failure. */
struct daemon *daemon_open(struct event_base *base, const struct daemon_options *options,
                           struct daemon_error *error);

/* Lifts all faults, reports the last events, and removes the socket. Takes NULL. */
void daemon_close(struct daemon *daemon);

const char *daemon_socket_path(const struct daemon *daemon);   /* absolute */
const char *daemon_dashboard_url(const struct daemon *daemon); /* with its token; NULL if off */
const char *daemon_seed(const struct daemon *daemon);

/* The further variables that a program is to have, for --tls and --clock. `given` is from
 * variables_of_caller, or NULL for this process's. With `lends`, they stay good after the daemon's
 * end. A new reference, or NULL with errno set for this message. */
json_t *daemon_variables(struct daemon *daemon, const json_t *given, bool lends);
#define NO_VARIABLES_FORMAT "--tls: cannot write the copies of the trust files: %m"

/* Under --tls, turns the loop until what hosts have sent on closed connections has gone. */
void daemon_drain_connections(struct daemon *daemon, struct event_base *base);

/* As PUT /v1/rules. On failure the rules stay as they were. */
bool daemon_replace_rules(struct daemon *daemon, const json_t *document,
                          struct daemon_error *error);

void daemon_note_ready(struct daemon *daemon);

/* Shows in the state why the rules file could not be read again, or with NULL that it could. */
void daemon_note_rules_file(struct daemon *daemon, const char *error);

/* Hands every waiting event to `on_event` now. A timer does the same every few milliseconds. */
void daemon_drain_events(struct daemon *daemon);

/* As GET /v1/stats, after draining events. A new reference. */
json_t *daemon_stats(struct daemon *daemon);

/* The same, but as if the stats had never been reset. */
json_t *daemon_lifetime_stats(struct daemon *daemon);

/* The attached processes that are alive now. */
unsigned daemon_live_processes(struct daemon *daemon);
bool daemon_ever_attached(const struct daemon *daemon);

#endif
