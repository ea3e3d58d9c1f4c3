#include "control/daemon/feed.h"

#include "control/daemon/redact.h"
#include "control/util/clock.h"
#include "core/choice.h"

#include <string.h>

static void deliver(struct feed *feed, struct daemon_event *event)
{
    event->sequence = ++feed->sequence;
    feed->deliver(event, feed->context);
}

static bool is_repeat(struct feed *feed, const struct event *notice, uint64_t now_ns)
{
    uint64_t key = choice_hash(notice->rule_instance, notice->reason, strlen(notice->reason));
    key = choice_hash(key, notice->process, strlen(notice->process));
    __auto_type known = &feed->notices[key % FEED_NOTICES];
    if (known->key == key && now_ns < known->quiet_until_ns)
        return true;
    known->key = key;
    known->quiet_until_ns = now_ns + NOTICE_QUIET_NS;
    return false;
}

/* The two ends of a TCP connection share their pair of ports. Unix sockets have none, so there any
 * accepted one pairs with any dialled one. */
static bool other_end_was_seen(struct feed *feed, const struct event *fault)
{
    const struct endpoints *ends = &fault->ends;
    uint64_t key = choice_mix(choice_mix(fault->rule_instance, ends->port), ends->client_port);
    __auto_type sighting = &feed->sightings[key % FEED_SIGHTINGS];
    bool seen = sighting->key == key && sighting->side != ends->side;
    sighting->key = key;
    sighting->side = ends->side;
    return seen;
}

static void tell_of_both_ends(struct feed *feed, const struct daemon_event *fault)
{
    struct daemon_event notice = *fault;
    notice.raw.type = EVENT_NOTICE;
    (void)snprintf(notice.raw.reason, sizeof notice.raw.reason,
                   "the rule acts at both ends of %s, as both are preloaded; add side=server or "
                   "side=client to have it act once",
                   fault->raw.ends.is_unix ? "Unix sockets" : "this connection");
    deliver(feed, &notice);
}

static void handle(struct feed *feed, struct daemon_event *event, uint64_t now_ns)
{
    struct event *raw = &event->raw;
    if (raw->type == EVENT_NOTICE && is_repeat(feed, raw, now_ns))
        return;
    struct tenant *tenant = &feed->book->tenants[raw->rule_counter];
    event->rule = tenant->instance == raw->rule_instance ? tenant->id : NULL;
    if (feed->book->hides_host && *raw->host)
        memcpy(raw->host, REDACTED, sizeof REDACTED);
    deliver(feed, event);

    if (raw->type == EVENT_FAULT && event->rule && tenant->watch_both_ends &&
        other_end_was_seen(feed, raw)) {
        tenant->watch_both_ends = false;
        tell_of_both_ends(feed, event);
    }
}

unsigned feed_drain(struct feed *feed, bool waits)
{
    uint64_t now_ns = clock_now_ns();
    struct daemon_event event;
    unsigned count = 0;
    for (; count < BOARD_EVENTS && ring_take(&feed->reader, feed->book->memory->board,
                                             waits ? now_ns : NEVER, &event.raw) == RING_EVENT;
         count++)
        handle(feed, &event, now_ns);
    return count;
}
