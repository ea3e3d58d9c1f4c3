#include "control/daemon/feed.h"

#include "control/daemon/reach.h"
#include "control/daemon/redact.h"
#include "control/util/clock.h"
#include "core/base/choice.h"
#include "core/base/glob.h"
#include "core/rules/unit.h"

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
                   "the rule acts at both ends of %s, as both are under snag; add side=server or "
                   "side=client to have it act once",
                   fault->raw.ends.is_unix ? "Unix sockets" : "this connection");
    deliver(feed, &notice);
}

static void deliver_skip(struct feed *feed, const struct event *cause, const struct rule *rule)
{
    struct daemon_event skip = {*cause, feed->book->tenants[rule->counter].id, .is_echo = true};
    skip.raw.type = EVENT_SKIPPED;
    skip.raw.rule_instance = rule->instance;
    skip.raw.effects = rule->effects;
    atomic_fetch_add(&feed->book->memory->board->rules[rule->counter].skipped, 1);
    deliver(feed, &skip);
}

static bool could_act(const struct feed *feed, const struct ruleset *set, const struct rule *rule,
                      const char *process, const char *node)
{
    return rule->enabled && rule->effects &&
           (!*process || match_lists_node(set, rule->match.nodes, node)) &&
           atomic_load(&feed->book->memory->board->rules[rule->counter].fired) < rule->times &&
           (!*process || !rule->match.processes.count ||
            ruleset_globs_match(set, rule->match.processes, process, strlen(process),
                                GLOB_EXACT_CASE));
}

/* A lapse's `host` is the program's whole name. */
static void skip_newer_rules(struct feed *feed, struct event *lapse)
{
    const struct ruleset *set = mappings_published(feed->book->memory);
    struct event cause = *lapse;
    *cause.host = '\0';
    cause.time_ns = clock_now_ns();
    for (const struct rule *rule = set->rules; rule < set->rules + set->rule_count; rule++)
        if (set->enabled && rule->instance > lapse->rule_instance &&
            (could_act(feed, set, rule, lapse->process, lapse->node_name) ||
             (*lapse->host && could_act(feed, set, rule, lapse->host, lapse->node_name))))
            deliver_skip(feed, &cause, rule);
    lapse->rule_instance = feed->book->last_instance;
}

static void review_lapses(struct feed *feed)
{
    for (struct event *lapse = feed->lapses; lapse < feed->lapses + FEED_LAPSES; lapse++) {
        if (lapse->pid <= 0 || lapse->rule_instance == feed->book->last_instance)
            continue;
        if (reach_has_died(lapse->pid))
            lapse->pid = 0;
        else
            skip_newer_rules(feed, lapse);
    }
}

static void handle_lapse(struct feed *feed, struct event *lapse, uint64_t now_ns)
{
    struct daemon_event notice = {.raw = *lapse};
    notice.raw.type = EVENT_NOTICE;
    notice.raw.rule_instance = 0;
    *notice.raw.host = '\0';
    if (!is_repeat(feed, &notice.raw, now_ns))
        deliver(feed, &notice);
    skip_newer_rules(feed, lapse);

    struct event *place = feed->lapses;
    while (place < feed->lapses + FEED_LAPSES && place->pid > 0 && !reach_has_died(place->pid))
        place++;
    if (place < feed->lapses + FEED_LAPSES)
        *place = *lapse;
}

static void handle_loss(struct feed *feed, const struct event *loss)
{
    const struct ruleset *set = mappings_published(feed->book->memory);
    for (const struct rule *rule = set->rules; rule < set->rules + set->rule_count; rule++)
        if (rule->counter == loss->rule_counter)
            deliver_skip(feed, loss, rule);
}

static void handle(struct feed *feed, struct daemon_event *event, uint64_t now_ns)
{
    struct event *raw = &event->raw;
    if (raw->type == EVENT_LAPSE)
        handle_lapse(feed, raw, now_ns);
    if (raw->type == EVENT_LOSS)
        handle_loss(feed, raw);
    if (raw->type >= EVENT_LAPSE || (raw->type == EVENT_NOTICE && is_repeat(feed, raw, now_ns)))
        return;
    struct tenant *tenant = &feed->book->tenants[raw->rule_counter];
    event->rule = tenant->instance == raw->rule_instance ? tenant->id : NULL;
    if (feed->book->hides_host && *raw->host) {
        memcpy(raw->host, REDACTED, sizeof REDACTED);
        raw->marks &= ~MARK_SHORT_HOST;
    }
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
    struct daemon_event event = {0};
    unsigned count = 0;
    for (; count < BOARD_EVENTS && ring_take(&feed->reader, feed->book->memory->board,
                                             waits ? now_ns : NEVER, &event.raw) == RING_EVENT;
         count++)
        handle(feed, &event, now_ns);
    review_lapses(feed);
    return count;
}

static void post(struct feed *feed, enum event_type type, const char *reason)
{
    struct event event = {.type = type, .time_ns = clock_now_ns()};
    (void)snprintf(event.reason, sizeof event.reason, "%s", reason);
    board_post(feed->book->memory->board, &event);
}

void feed_post_lapse(struct feed *feed, const char *reason)
{
    post(feed, EVENT_LAPSE, reason);
}

void feed_post_notice(struct feed *feed, const char *reason)
{
    post(feed, EVENT_NOTICE, reason);
}
