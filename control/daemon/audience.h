/* The subscribers to GET /v1/events. A flood is sampled, a slow reader misses events, and both are
 * told how many: nobody waits for anybody, and memory is bounded. */
#ifndef SNAG_CONTROL_DAEMON_AUDIENCE_H
#define SNAG_CONTROL_DAEMON_AUDIENCE_H

#include "control/daemon/daemon.h"

#include <event2/http.h>

#define AUDIENCE_MAX 64
#define AUDIENCE_BACKLOG 200      /* of each type */
#define AUDIENCE_EVENTS_PER_S 500 /* of each type, after a burst of: */
#define AUDIENCE_BURST_EVENTS 1000
#define AUDIENCE_UNSENT_MAX_BYTES (1 << 20)

struct audience;

struct subscription {
    unsigned backlog;
    bool backlog_per_type;
    bool follow;
    json_t *first_tick; /* NULL for no ticks */
};

struct audience *audience_open(void);

/* Ends every stream, with as much of it sent as can be at once. Call it before the listeners close.
 * Takes NULL. */
void audience_close(struct audience *audience);

/* Answers the request with a stream, or with a refusal. */
void audience_join(struct audience *audience, struct evhttp_request *request,
                   const struct subscription *subscription);

void audience_send_event(struct audience *audience, const struct daemon_event *event);

/* Events wait in batches, which this sends when they are due. Call it every few milliseconds. */
void audience_send_batches(struct audience *audience);

/* Tells each subscriber of the events that it missed, and keeps silent streams alive. `lost` counts
 * those that have never reached the daemon. Call it a few times a second. */
void audience_report_drops(struct audience *audience, uint64_t lost);

bool audience_wants_ticks(const struct audience *audience);
void audience_send_tick(struct audience *audience, const json_t *tick);

#endif
