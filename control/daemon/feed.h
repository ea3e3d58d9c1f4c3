/* Turns the board's ring into the daemon's events: numbered, named after their rule, with repeated
 * notices left out, and with a notice added when a rule acts at both ends of a connection. A lapse
 * becomes a notice, and a skipped fault of each rule that could have acted. */
#ifndef SNAG_CONTROL_DAEMON_FEED_H
#define SNAG_CONTROL_DAEMON_FEED_H

#include "control/daemon/ring.h"
#include "control/daemon/rulebook.h"

#define NOTICE_QUIET_NS (5 * NS_PER_S)
#define FEED_NOTICES 256
#define FEED_SIGHTINGS 4096
#define FEED_LAPSES 64

/* Starts zeroed, but for the first three members. */
struct feed {
    struct rulebook *book;
    void (*deliver)(const struct daemon_event *event, void *context);
    void *context;

    struct ring_reader reader;
    uint64_t sequence;
    /* Two caches by hash, in which a newcomer replaces whatever has its place. */
    struct {
        uint64_t key;
        uint64_t quiet_until_ns;
    } notices[FEED_NOTICES];
    struct {
        uint64_t key; /* of a rule and a connection */
        uint8_t side;
    } sightings[FEED_SIGHTINGS];
    struct event lapses[FEED_LAPSES]; /* of processes that may still meet new rules, by their pid */
};

/* Delivers at most one ring's worth of events, so that busy hosts cannot keep it for ever. Returns
 * how many it read. `waits` leaves a position that a host is still writing for a later call. */
unsigned feed_drain(struct feed *feed, bool waits);

/* Has a lapse of the daemon's own, which concerns every process, delivered at the next drain. */
void feed_post_lapse(struct feed *feed, const char *reason);
void feed_post_notice(struct feed *feed, const char *reason);

#endif
