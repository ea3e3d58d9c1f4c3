#include "control/hunt/targets.h"

#include "control/hunt/route.h"
#include "control/hunt/scenario.h"
#include "control/util/memory.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PORTS (UINT16_MAX + 1)

static const char *const shape_names[] = {"route", "stream", "dial"};

/* What became of a connection, by its id. */
struct history {
    bool carried_http;
    bool faulted;
    const struct event *closed;
};

struct trace_reading {
    const struct survey *survey;
    const struct outcome *outcome;
    struct history histories[TRIAL_EVENTS_MAX + 1]; /* the first is for ids out of range */
    bool port_is_dialled[PORTS];
};

/* A request or a new connection, and the target that it belongs to. */
struct visit {
    const struct event *event;
    char *path;
    size_t target; /* TARGETS_MAX for none */
};

/* The kernel picks a port for a listener at random, and on a busy machine often the same twice. */
static void distrust_picked_ports(struct survey *survey, const struct outcome *outcome)
{
    char range[32] = "";
    FILE *file = fopen("/proc/sys/net/ipv4/ip_local_port_range", "re");
    if (!file)
        return;
    char *rest = fgets(range, sizeof range, file);
    (void)fclose(file);
    unsigned long low = strtoul(range, &rest, 10);
    unsigned long high = strtoul(rest, NULL, 10);
    for (size_t i = 0; i < outcome->sighting_count; i++) {
        struct endpoints ends = outcome->sightings[i].event.ends;
        if (ends.side == SIDE_SERVER && low <= ends.port && ends.port <= high)
            survey->port_is_stable[ends.port] = false;
    }
}

void survey_compare_ports(struct survey *survey, const struct outcome *one,
                          const struct outcome *other)
{
    bool *seen = allocate(PORTS, sizeof *seen);
    for (size_t i = 0; i < one->sighting_count; i++)
        seen[one->sightings[i].event.ends.port] = true;
    for (size_t i = 0; i < other->sighting_count; i++) {
        uint16_t port = other->sightings[i].event.ends.port;
        survey->port_is_stable[port] = port && seen[port];
    }
    free(seen);
    distrust_picked_ports(survey, other);
}

static struct history *history_of(struct trace_reading *reading, const struct event *event)
{
    return &reading->histories[event->connection <= TRIAL_EVENTS_MAX ? event->connection : 0];
}

static void read_histories(struct trace_reading *reading)
{
    for (size_t i = 0; i < reading->outcome->sighting_count; i++) {
        const struct event *event = &reading->outcome->sightings[i].event;
        if (event->type == EVENT_REQUEST)
            history_of(reading, event)->carried_http = true;
        else if (event->type == EVENT_FAULT)
            history_of(reading, event)->faulted = true;
        else if (event->type == EVENT_CLOSED)
            history_of(reading, event)->closed = event;
        if (event->ends.side == SIDE_CLIENT && filter_admits(reading->survey->filter, event))
            reading->port_is_dialled[event->ends.port] = true;
    }
}

/* A connection that a fault kept empty might have carried HTTP, so it tells nothing. */
static bool carried_other_protocol(const struct history *history)
{
    const struct event *closed = history->closed;
    bool empty = closed && !closed->bytes[UP] && !closed->bytes[DOWN];
    return !history->carried_http && !(history->faulted && empty);
}

static bool is_aimed_at(struct trace_reading *reading, const struct event *event, enum shape shape)
{
    const struct filter *filter = reading->survey->filter;
    /* Where both ends are preloaded, a fault at one of them is enough. */
    if (event->ends.side == SIDE_SERVER && reading->port_is_dialled[event->ends.port])
        return false;
    bool by_content = json_object_get(filter->match, "contains");
    if (shape == SHAPE_ROUTE)
        return !by_content;
    if (shape == SHAPE_DIAL)
        return !filter->needs_http && !by_content && !json_object_get(filter->match, "sni") &&
               event->ends.side == SIDE_CLIENT;
    return !filter->needs_http &&
           (by_content || carried_other_protocol(history_of(reading, event)));
}

static json_t *match_for(const struct survey *survey, const struct event *event)
{
    json_t *match = scenario_copy(survey->filter->match);
    json_object_set_new(match, "side",
                        json_string(event->ends.side == SIDE_CLIENT ? "client" : "server"));
    if (survey->port_is_stable[event->ends.port])
        json_object_set_new(match, "port", json_integer(event->ends.port));
    if (event->type != EVENT_REQUEST)
        return match;

    char *glob = route_glob(event, survey->secrets);
    /* A glob with wildcards might reach outside the one that the user gave. */
    if (!json_object_get(match, "path") || !strpbrk(glob, "*?"))
        json_object_set_new(match, "path", json_string(glob));
    json_object_set_new(match, "method", json_string(event->method));
    free(glob);
    return match;
}

struct target *targets_find(const struct targets *targets, const struct target *like)
{
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i].shape == like->shape &&
            json_equal(targets->items[i].match, like->match))
            return &targets->items[i];
    return NULL;
}

bool targets_merge(struct targets *targets, const struct target *target)
{
    struct target *known = targets_find(targets, target);
    if (known && known->count >= target->count)
        return true;
    if (!known && targets->count == TARGETS_MAX) {
        targets->overflowed = true;
        return false;
    }
    if (known) {
        json_decref(known->match);
    } else {
        targets->items = must(reallocarray(targets->items, targets->count + 1, sizeof *known));
        known = &targets->items[targets->count++];
    }
    *known = *target;
    json_incref(known->match);
    return true;
}

static size_t place_visit(struct trace_reading *reading, const struct event *event,
                          enum shape shape, struct targets *targets)
{
    if (!is_aimed_at(reading, event, shape))
        return TARGETS_MAX;
    struct target target = {.shape = shape,
                            .match = match_for(reading->survey, event),
                            .is_http2 = shape == SHAPE_ROUTE && event->ends.wire == WIRE_HTTP2,
                            .is_grpc = strcmp(event->reason, TRACE_GRPC) == 0};
    size_t index = TARGETS_MAX;
    if (targets_merge(targets, &target))
        index = (size_t)(targets_find(targets, &target) - targets->items);
    json_decref(target.match);
    return index;
}

static uint64_t coarsely(uint64_t number)
{
    return number ? 1ULL << (63 - __builtin_clzll(number)) : 0;
}

static void add_occurrence(struct target *target, uint64_t skip, const struct event *closed)
{
    target->skips[least(target->count++, OCCURRENCES_MAX - 1)] = skip;
    if (!closed)
        return;
    for (int direction = 0; direction < DIRECTIONS; direction++)
        target->bytes[direction] =
            greatest(target->bytes[direction], coarsely(closed->bytes[direction]));
    target->messages = greatest(target->messages, coarsely(closed->messages));
}

/* A rule also counts the traffic of other targets that its keys happen to match. */
static void count_occurrences(struct trace_reading *reading, struct target *target, size_t index,
                              const struct visit *visits, size_t visit_count)
{
    bool client = strcmp(json_string_value(json_object_get(target->match, "side")), "client") == 0;
    uint64_t port = scenario_number(target->match, "port");
    const char *method = json_string_value(json_object_get(target->match, "method"));
    const char *glob = json_string_value(json_object_get(target->match, "path"));
    uint64_t skip = 0;
    for (const struct visit *visit = visits; visit < visits + visit_count; visit++) {
        const struct event *event = visit->event;
        if (visit->target == index)
            add_occurrence(target, skip++, history_of(reading, event)->closed);
        else
            skip += client == (event->ends.side == SIDE_CLIENT) &&
                    (!port || port == event->ends.port) &&
                    (!visit->path || (method && strcmp(method, event->method) == 0 &&
                                      fnmatch(glob, visit->path, 0) == 0));
    }
}

static void add_shape(struct trace_reading *reading, enum shape shape, struct targets *targets)
{
    const struct outcome *outcome = reading->outcome;
    struct visit *visits = allocate(outcome->sighting_count, sizeof *visits);
    size_t visit_count = 0;
    size_t first_target = targets->count;
    for (size_t i = 0; i < outcome->sighting_count; i++) {
        const struct event *event = &outcome->sightings[i].event;
        if (event->type == (shape == SHAPE_ROUTE ? EVENT_REQUEST : EVENT_OPENED) &&
            filter_admits(reading->survey->filter, event))
            visits[visit_count++] = (struct visit){
                .event = event,
                .path = shape == SHAPE_ROUTE ? route_path(event) : NULL,
                .target = place_visit(reading, event, shape, targets),
            };
    }
    for (size_t i = first_target; i < targets->count; i++)
        count_occurrences(reading, &targets->items[i], i, visits, visit_count);
    for (size_t i = 0; i < visit_count; i++)
        free(visits[i].path);
    free(visits);
}

static int compare_targets(const void *one, const void *other)
{
    const struct target *first = one;
    const struct target *second = other;
    if (first->shape != second->shape)
        return (int)first->shape - (int)second->shape;
    char *first_key = scenario_key(first->match);
    char *second_key = scenario_key(second->match);
    int order = strcmp(first_key, second_key);
    free(first_key);
    free(second_key);
    return order;
}

struct targets targets_of(const struct survey *survey, const struct outcome *outcome)
{
    struct trace_reading *reading = allocate(1, sizeof *reading);
    reading->survey = survey;
    reading->outcome = outcome;
    read_histories(reading);
    struct targets targets = {0};
    add_shape(reading, SHAPE_DIAL, &targets);
    add_shape(reading, SHAPE_STREAM, &targets);
    add_shape(reading, SHAPE_ROUTE, &targets);
    free(reading);
    if (targets.count)
        qsort(targets.items, targets.count, sizeof *targets.items, compare_targets);
    return targets;
}

size_t target_occurrences(const struct target *target)
{
    return least(target->count, OCCURRENCES_MAX);
}

json_t *targets_json(const struct targets *targets)
{
    json_t *list = must(json_array());
    for (const struct target *target = targets->items; target < targets->items + targets->count;
         target++)
        json_array_append_new(list, json_pack("{sssosIsI}", "kind", shape_names[target->shape],
                                              "match", scenario_copy(target->match), "occurrences",
                                              (json_int_t)target->count, "messages",
                                              (json_int_t)target->messages));
    return list;
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        json_decref(targets->items[i].match);
    free(targets->items);
    *targets = (struct targets){0};
}
