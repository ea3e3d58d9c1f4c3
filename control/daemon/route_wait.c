/* GET /v1/wait/ID: answers once the rule has fired often enough, or the time is up. */
#include "control/daemon/parts.h"
#include "control/daemon/render.h"
#include "control/daemon/routes.h"
#include "control/util/clock.h"
#include "control/util/memory.h"

#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define WAITERS_MAX 256
#define LOOK_NS (2 * NS_PER_MS)
#define LONGEST_NS (60 * NS_PER_S)

struct waiter {
    struct waiter *next;
    struct daemon *daemon;
    struct evhttp_request *request;
    struct event *timer;
    char *id;
    unsigned times;
    uint64_t deadline_ns;
};

static void dismiss(struct waiter *waiter)
{
    struct waiter **place = &waiter->daemon->waiters;
    while (*place != waiter)
        place = &(*place)->next;
    *place = waiter->next;
    event_free(waiter->timer);
    free(waiter->id);
    free(waiter);
}

static void look(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct waiter *waiter = context;
    struct daemon *daemon = waiter->daemon;
    const struct entry *entry = rulebook_find(&daemon->book, waiter->id);
    if (!entry) {
        reply_error(waiter->request, STATUS_NOT_FOUND, "no rule '%.*s'", RULES_ID_MAX_BYTES,
                    waiter->id);
        dismiss(waiter);
        return;
    }
    uint64_t applied = (uint64_t)counted_since(
        atomic_load(&daemon->memory.board->rules[entry_rule(entry)->counter].applied),
        entry->baseline.applied);
    if (applied < waiter->times && clock_now_ns() < waiter->deadline_ns)
        return;
    daemon_drain_events(daemon);
    reply_json(waiter->request, STATUS_OK,
               json_pack("{ss sb so}", "rule", waiter->id, "fired", applied >= waiter->times,
                         "applied", render_count(applied)));
    dismiss(waiter);
}

void route_wait(struct api_request *call)
{
    const char *timeout = evhttp_find_header(&call->query, "timeout");
    uint64_t timeout_ns = LONGEST_NS;
    unsigned times = 1;
    unsigned count = 0;
    struct rules_error error = {0};
    for (const struct waiter *other = call->daemon->waiters; other; other = other->next)
        count++;
    if (!api_request_number(call, "times", 1, INT_MAX, &times))
        return;
    if (timeout && !rules_parse_duration("timeout", timeout, &timeout_ns, &error)) {
        reply_bad_rule(call->request, &error);
    } else if (timeout_ns > LONGEST_NS) {
        reply_error(call->request, STATUS_BAD_REQUEST,
                    "timeout is at most 60s; ask again after it");
    } else if (count == WAITERS_MAX) {
        reply_error(call->request, STATUS_TOO_MANY, "%d requests are waiting already", WAITERS_MAX);
    } else {
        struct daemon *daemon = call->daemon;
        struct waiter *waiter = allocate(1, sizeof *waiter);
        *waiter = (struct waiter){
            daemon->waiters,
            daemon,
            call->request,
            must(event_new(event_get_base(daemon->tick_timer), -1, EV_PERSIST, look, waiter)),
            must(strdup(call->id)),
            times,
            clock_now_ns() + timeout_ns};
        daemon->waiters = waiter;
        struct timeval interval = clock_timeval(LOOK_NS);
        event_add(waiter->timer, &interval);
        look(-1, 0, waiter);
    }
}

void route_end_waits(struct daemon *daemon)
{
    for (struct waiter *waiter = daemon->waiters, *next; waiter; waiter = next) {
        next = waiter->next;
        reply_error(waiter->request, STATUS_CONFLICT, "the daemon is stopping");
        dismiss(waiter);
    }
}
