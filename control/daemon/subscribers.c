#include "control/daemon/subscribers.h"

#include "control/daemon/api_request.h"
#include "control/daemon/board_reader.h"
#include "control/daemon/gate.h"
#include "control/daemon/render.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#define EVENT_SPACING_NS (NS_PER_S / SUBSCRIBERS_EVENTS_PER_S)
#define BATCH_NS (50 * NS_PER_MS) /* a reader pays for each wake-up, and a browser dearly */
#define KEEP_ALIVE_NS (15 * NS_PER_S)
#define STALL_TIMEOUT_S 60
#define UNREAD_INPUT_MAX_BYTES 4096

struct subscriber {
    struct subscriber *next;
    struct subscribers *subscribers;
    struct evhttp_request *request;
    bool ticks;
    uint64_t dropped; /* since it was last told */
    uint64_t last_sent_ns;
};

/* It becomes text only once somebody is to read it. */
struct kept_event {
    struct daemon_event event;
    char *rule; /* what event.rule points to */
    char *text; /* or NULL */
};

/* Each type of event has its own, so that a flood of faults hides no skipped one. */
struct channel {
    uint64_t spent_until_ns; /* its allowance */
    uint64_t message_count;
    struct kept_event backlog[SUBSCRIBERS_BACKLOG];
};

struct subscribers {
    struct subscriber *first;
    unsigned size;
    uint64_t sampled_out; /* since drops were last reported */
    uint64_t lost;
    struct channel channels[EVENT_TYPES];
};

static void forget(struct kept_event *kept)
{
    free(kept->rule);
    free(kept->text);
    kept->text = NULL;
}

struct subscribers *subscribers_open(void)
{
    return allocate(1, sizeof(struct subscribers));
}

static struct bufferevent *stream_of(const struct subscriber *subscriber)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(subscriber->request));
}

static char *format_message(const json_t *value)
{
    char *line = render_line(value);
    char *message = text_printf("event: %s\ndata: %s\n\n",
                                json_string_value(json_object_get(value, "type")), line);
    free(line);
    return message;
}

static struct evbuffer *batch_of(const struct subscriber *subscriber)
{
    return evhttp_request_get_output_buffer(subscriber->request);
}

/* Adds a message to the subscriber's batch. False if it is too far behind. */
static bool offer(struct subscriber *subscriber, const char *message)
{
    size_t unsent_bytes = evbuffer_get_length(bufferevent_get_output(stream_of(subscriber))) +
                          evbuffer_get_length(batch_of(subscriber));
    if (unsent_bytes >= SUBSCRIBERS_UNSENT_MAX_BYTES)
        return false;
    evbuffer_add(batch_of(subscriber), message, strlen(message));
    return true;
}

static void send_batch(struct subscriber *subscriber)
{
    if (!evbuffer_get_length(batch_of(subscriber)))
        return;
    evhttp_send_reply_chunk(subscriber->request, batch_of(subscriber));
    subscriber->last_sent_ns = clock_now_ns();
}

void subscribers_send_batches(struct subscribers *subscribers)
{
    uint64_t now_ns = clock_now_ns();
    for (struct subscriber *subscriber = subscribers->first; subscriber;
         subscriber = subscriber->next)
        if (now_ns >= subscriber->last_sent_ns + BATCH_NS)
            send_batch(subscriber);
}

static void leave(struct subscriber *subscriber)
{
    struct subscriber **place = &subscriber->subscribers->first;
    while (*place != subscriber)
        place = &(*place)->next;
    *place = subscriber->next;
    subscriber->subscribers->size--;
    free(subscriber);
}

static void on_hang_up(void *context)
{
    struct subscriber *subscriber = context;
    /* libevent leaves an unfinished request to us, and ending it is what frees it. */
    if (!evhttp_request_get_connection(subscriber->request))
        evhttp_send_reply_end(subscriber->request);
    leave(subscriber);
}

static void follow(struct subscriber *subscriber)
{
    gate_on_close(subscriber->request, on_hang_up, subscriber);
    /* It is read only to see it close, so its silence is no fault, and its words are not kept. */
    struct bufferevent *stream = stream_of(subscriber);
    bufferevent_set_timeouts(stream, NULL, &(struct timeval){.tv_sec = STALL_TIMEOUT_S});
    bufferevent_setwatermark(stream, EV_READ, 0, UNREAD_INPUT_MAX_BYTES);
    bufferevent_enable(stream, EV_READ);
}

static bool offer_json(struct subscriber *subscriber, const json_t *value)
{
    char *message = format_message(value);
    bool taken = offer(subscriber, message);
    free(message);
    return taken;
}

static const char *text_of_kept(struct kept_event *kept)
{
    if (!kept->text) {
        json_t *value = daemon_event_json(&kept->event);
        kept->text = format_message(value);
        json_decref(value);
    }
    return kept->text;
}

static int compare_sequences(const void *one, const void *other)
{
    uint64_t first = (*(struct kept_event *const *)one)->event.sequence;
    uint64_t second = (*(struct kept_event *const *)other)->event.sequence;
    return (first > second) - (first < second);
}

static void send_backlog(struct subscribers *subscribers, struct subscriber *subscriber,
                         const struct subscription *subscription)
{
    struct kept_event *recent[EVENT_TYPES * SUBSCRIBERS_BACKLOG];
    size_t count = 0;
    for (int type = 0; type < EVENT_TYPES; type++) {
        struct channel *channel = &subscribers->channels[type];
        for (uint64_t i = counted_since(channel->message_count, subscription->backlog);
             i < channel->message_count; i++)
            recent[count++] = &channel->backlog[i % SUBSCRIBERS_BACKLOG];
    }
    qsort(recent, count, sizeof(struct kept_event *), compare_sequences);
    size_t first = subscription->backlog_per_type ? 0 : counted_since(count, subscription->backlog);
    for (size_t i = first; i < count; i++)
        subscriber->dropped += !offer(subscriber, text_of_kept(recent[i]));
}

static void start_stream(struct subscribers *subscribers, struct subscriber *subscriber,
                         const struct subscription *subscription)
{
    reply_header(subscriber->request, "Content-Type", "text/event-stream");
    evhttp_send_reply_start(subscriber->request, STATUS_OK, NULL);
    send_backlog(subscribers, subscriber, subscription);
    if (subscription->first_tick)
        offer_json(subscriber, subscription->first_tick);
    send_batch(subscriber);
}

/* Gives the subscribers their share of the events that nobody got. */
static void share_out_drops(struct subscribers *subscribers)
{
    for (struct subscriber *subscriber = subscribers->first; subscriber;
         subscriber = subscriber->next)
        subscriber->dropped += subscribers->sampled_out;
    subscribers->sampled_out = 0;
}

void subscribers_join(struct subscribers *subscribers, struct evhttp_request *request,
                      const struct subscription *subscription)
{
    if (subscription->follow && subscribers->size == SUBSCRIBERS_MAX) {
        reply_error(request, STATUS_TOO_MANY,
                    "%d subscribers follow the events, which is the limit", SUBSCRIBERS_MAX);
        return;
    }
    share_out_drops(subscribers);
    struct subscriber *subscriber = allocate(1, sizeof *subscriber);
    *subscriber = (struct subscriber){.next = subscribers->first,
                                      .subscribers = subscribers,
                                      .request = request,
                                      .ticks = subscription->first_tick != NULL,
                                      .last_sent_ns = clock_now_ns()};
    start_stream(subscribers, subscriber, subscription);
    if (!subscription->follow) {
        evhttp_send_reply_end(request);
        free(subscriber);
        return;
    }
    subscribers->first = subscriber;
    subscribers->size++;
    follow(subscriber);
}

static bool take_allowance(uint64_t *spent_until_ns)
{
    uint64_t now_ns = clock_now_ns();
    if (*spent_until_ns >= now_ns + SUBSCRIBERS_BURST_EVENTS * EVENT_SPACING_NS)
        return false;
    *spent_until_ns = greatest(*spent_until_ns, now_ns) + EVENT_SPACING_NS;
    return true;
}

void subscribers_send_event(struct subscribers *subscribers, const struct daemon_event *event)
{
    struct channel *channel = &subscribers->channels[event->raw.type];
    if (!take_allowance(&channel->spent_until_ns)) {
        subscribers->sampled_out++;
        return;
    }
    struct kept_event *kept = &channel->backlog[channel->message_count++ % SUBSCRIBERS_BACKLOG];
    forget(kept);
    kept->event = *event;
    kept->event.rule = kept->rule = event->rule ? must(strdup(event->rule)) : NULL;
    for (struct subscriber *subscriber = subscribers->first; subscriber;
         subscriber = subscriber->next)
        subscriber->dropped += !offer(subscriber, text_of_kept(kept));
}

void subscribers_report_drops(struct subscribers *subscribers, uint64_t lost)
{
    subscribers->sampled_out += counted_since(lost, subscribers->lost);
    subscribers->lost = lost;
    share_out_drops(subscribers);
    uint64_t now_ns = clock_now_ns();
    for (struct subscriber *subscriber = subscribers->first; subscriber;
         subscriber = subscriber->next) {
        if (subscriber->dropped) {
            json_t *value =
                json_pack("{ss so}", "type", "dropped", "count", render_count(subscriber->dropped));
            if (offer_json(subscriber, value))
                subscriber->dropped = 0;
            json_decref(value);
        } else if (now_ns >= subscriber->last_sent_ns + KEEP_ALIVE_NS) {
            offer(subscriber, ":\n\n");
        }
    }
}

bool subscribers_wants_ticks(const struct subscribers *subscribers)
{
    bool wanted = false;
    for (struct subscriber *subscriber = subscribers->first; subscriber;
         subscriber = subscriber->next)
        wanted |= subscriber->ticks;
    return wanted;
}

void subscribers_send_tick(struct subscribers *subscribers, const json_t *tick)
{
    char *message = format_message(tick);
    for (struct subscriber *subscriber = subscribers->first; subscriber;
         subscriber = subscriber->next) {
        if (subscriber->ticks && offer(subscriber, message))
            send_batch(subscriber);
    }
    free(message);
}

/* The loop will not turn again, so the last bytes are handed to the kernel here. */
static void end_stream(struct subscriber *subscriber)
{
    struct bufferevent *stream = stream_of(subscriber);
    gate_on_close(subscriber->request, NULL, NULL);
    bufferevent_incref(stream);
    send_batch(subscriber);
    evhttp_send_reply_end(subscriber->request);
    struct evbuffer *unsent = bufferevent_get_output(stream);
    evbuffer_unfreeze(unsent, 1);
    evbuffer_write(unsent, bufferevent_getfd(stream));
    bufferevent_decref(stream);
}

void subscribers_close(struct subscribers *subscribers)
{
    if (!subscribers)
        return;
    while (subscribers->first) {
        struct subscriber *subscriber = subscribers->first;
        subscribers->first = subscriber->next;
        end_stream(subscriber);
        free(subscriber);
    }
    for (int type = 0; type < EVENT_TYPES; type++)
        for (size_t i = 0; i < SUBSCRIBERS_BACKLOG; i++)
            forget(&subscribers->channels[type].backlog[i]);
    free(subscribers);
}
