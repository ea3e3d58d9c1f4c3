/* The subscribers to GET /v1/events. A flood is sampled, a slow reader misses events, and both are
 * told how many: nobody waits for anybody, and memory is bounded. */
#ifndef SNAG_CONTROL_DAEMON_SUBSCRIBERS_H
#define SNAG_CONTROL_DAEMON_SUBSCRIBERS_H

#include "control/daemon/daemon.h"

#include <event2/http.h>

#define SUBSCRIBERS_MAX 64
#define SUBSCRIBERS_BACKLOG 200      /* of each type */
#define SUBSCRIBERS_EVENTS_PER_S 500 /* of each type, after a burst of: */
#define SUBSCRIBERS_BURST_EVENTS 1000
#define SUBSCRIBERS_UNSENT_MAX_BYTES (1 << 20)

struct subscribers;

struct subscription {
    unsigned backlog;
    bool backlog_per_type;
    bool follow;
    json_t *first_tick; /* NULL for no ticks */
};

struct subscribers *subscribers_open(void);

/* Ends every stream, with as much of it sent as can be at once. Call it before the listeners close.
 * Takes NULL. */
void subscribers_close(struct subscribers *subscribers);

/* Answers the request with a stream, or with a refusal. */
void subscribers_join(struct subscribers *subscribers, struct evhttp_request *request,
                      const struct subscription *subscription);

void subscribers_send_event(struct subscribers *subscribers, const struct daemon_event *event);

/* Events wait in batches, which this sends when they are due. Call it every few milliseconds. */
void subscribers_send_batches(struct subscribers *subscribers);

/* Tells each subscriber of the events that it missed, and keeps silent streams alive. `lost` counts
 * those that have never reached the daemon. Call it a few times a second. */
void subscribers_report_drops(struct subscribers *subscribers, uint64_t lost);

bool subscribers_wants_ticks(const struct subscribers *subscribers);
void subscribers_send_tick(struct subscribers *subscribers, const json_t *tick);

#endif
