#include "control/hunt/targets.h"
#include "control/util/tree.h"

#include "control/hunt/route.h"
#include "control/hunt/scenario.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PORTS (UINT16_MAX + 1)

static const struct {
    const char *name;
    enum event_type event; /* that shows an occurrence */
} shapes[SHAPES] = {{"route", EVENT_REQUEST},   {"command", EVENT_COMMAND},
                    {"message", EVENT_MESSAGE}, {"stream", EVENT_OPENED},
                    {"dial", EVENT_OPENED},     {"lookup", EVENT_LOOKUP}};

/* What became of a connection, by its id. */
struct history {
    bool carried_http;
    bool carried_commands;
    bool faulted;
    const struct event *closed;
};

struct trace_reading {
    const struct survey *survey;
    const struct outcome *outcome;
    struct history histories[TRIAL_EVENTS_MAX + 1]; /* the first is for ids out of range */
    bool port_is_dialled[PORTS];
};

/* What has occurred, and the target that it belongs to. */
struct visit {
    const struct event *event;
    char *text;    /* that a glob is matched against, or NULL */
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
        else if (event->type == EVENT_COMMAND)
            history_of(reading, event)->carried_commands = true;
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

/* A server looks up its own address as it starts, and that is no fault of a network. */
static bool leads_to_dial(const struct trace_reading *reading, const struct event *lookup)
{
    const struct outcome *outcome = reading->outcome;
    const struct sighting *end = outcome->sightings + outcome->sighting_count;
    for (const struct sighting *next = (const struct sighting *)lookup + 1; next < end; next++) {
        const struct event *event = &next->event;
        if (event->pid == lookup->pid && event->type == EVENT_OPENED)
            return event->ends.side == SIDE_CLIENT;
    }
    return false;
}

static bool is_aimed_at(struct trace_reading *reading, const struct event *event, enum shape shape)
{
    const struct filter *filter = reading->survey->filter;
    /* Where both ends are preloaded, a fault at one of them is enough. */
    if (event->ends.side == SIDE_SERVER && reading->port_is_dialled[event->ends.port])
        return false;
    bool by_content = json_object_get(filter->match, "contains");
    bool by_command = json_object_get(filter->match, "command");
    bool is_inside = filter->needs_http || by_command || json_object_get(filter->match, "per");
    switch (shape) {
    case SHAPE_ROUTE:
        return !by_content && !by_command;
    case SHAPE_COMMAND:
        return !filter->needs_http && !by_content;
    case SHAPE_MESSAGE:
        return event->type == EVENT_MESSAGE && !filter->needs_http && !by_content && !by_command &&
               !history_of(reading, event)->carried_http;
    case SHAPE_STREAM:
        return by_content ? !filter->needs_http
                          : !is_inside && carried_other_protocol(history_of(reading, event));
    case SHAPE_DIAL:
        return !is_inside && !by_content && !json_object_get(filter->match, "sni") &&
               event->ends.side == SIDE_CLIENT;
    default:
        return leads_to_dial(reading, event);
    }
}

static bool is_write(const struct event *event)
{
    static const char reads[] =
        " GET HEAD OPTIONS QUERY PROPFIND SELECT SHOW BEGIN START ROLLBACK SAVEPOINT RELEASE "
        "DECLARE FETCH CLOSE DEALLOCATE DISCARD LISTEN EXPLAIN PING HELLO AUTH CLIENT COMMAND INFO "
        "MULTI WATCH MGET HGET HGETALL EXISTS TTL LRANGE SMEMBERS SCAN KEYS SUBSCRIBE ";
    const char *verb = event->type == EVENT_REQUEST ? event->method : event->target;
    char *word = text_printf(" %s ", verb);
    bool writes = *verb && !strstr(reads, word) &&
                  !(event->ends.wire == WIRE_POSTGRES && strcmp(verb, "SET") == 0);
    free(word);
    return writes;
}

static json_t *match_for(const struct survey *survey, const struct event *event)
{
    json_t *match = scenario_copy(survey->filter->match);
    if (event->type == EVENT_LOOKUP) {
        json_object_set_new(match, "peer", json_string(event->host));
        return match;
    }
    json_object_set_new(match, "side",
                        json_string(event->ends.side == SIDE_CLIENT ? "client" : "server"));
    if (survey->port_is_stable[event->ends.port])
        json_object_set_new(match, "port", json_integer(event->ends.port));
    if (event->type == EVENT_COMMAND && !json_object_get(match, "command"))
        json_object_set_new(match, "command", json_sprintf("%s%s", event->target, event->reason));
    if (event->type == EVENT_MESSAGE)
        json_object_set_new(match, "per", json_string("message"));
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
                            .is_grpc = strcmp(event->reason, TRACE_GRPC) == 0,
                            .is_write = is_write(event),
                            .is_framed = history_of(reading, event)->carried_commands};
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
    bool client = strcmp(tree_text(target->match, "side"), "client") == 0;
    uint64_t port = scenario_number(target->match, "port");
    const char *method = tree_text(target->match, "method");
    const char *glob =
        json_string_value(json_object_get(target->match, *method ? "path" : "command"));
    uint64_t skip = 0;
    for (const struct visit *visit = visits; visit < visits + visit_count; visit++) {
        const struct event *event = visit->event;
        if (visit->target == index)
            add_occurrence(target, skip++, history_of(reading, event)->closed);
        else if (target->shape == SHAPE_LOOKUP)
            skip += strcmp(tree_text(target->match, "peer"), event->host) == 0;
        else
            skip += client == (event->ends.side == SIDE_CLIENT) &&
                    (!port || port == event->ends.port) &&
                    (!visit->text ||
                     (strcmp(method, event->method) == 0 && fnmatch(glob, visit->text, 0) == 0));
    }
}

static bool is_visit(const struct event *event, enum shape shape)
{
    /* `per=message` counts those of every protocol. */
    return event->type == shapes[shape].event ||
           (shape == SHAPE_MESSAGE &&
            (event->type == EVENT_REQUEST || event->type == EVENT_COMMAND));
}

static void add_shape(struct trace_reading *reading, enum shape shape, struct targets *targets)
{
    const struct outcome *outcome = reading->outcome;
    struct visit *visits = allocate(outcome->sighting_count, sizeof *visits);
    size_t visit_count = 0;
    size_t first_target = targets->count;
    for (size_t i = 0; i < outcome->sighting_count; i++) {
        const struct event *event = &outcome->sightings[i].event;
        if (is_visit(event, shape) && filter_admits(reading->survey->filter, event))
            visits[visit_count++] = (struct visit){
                .event = event,
                .text = shape == SHAPE_ROUTE     ? route_path(event)
                        : shape == SHAPE_COMMAND ? text_printf("%s%s", event->target, event->reason)
                                                 : NULL,
                .target = place_visit(reading, event, shape, targets),
            };
    }
    for (size_t i = first_target; i < targets->count; i++)
        count_occurrences(reading, &targets->items[i], i, visits, visit_count);
    for (size_t i = 0; i < visit_count; i++)
        free(visits[i].text);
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
    for (int shape = SHAPES; shape-- > 0;) /* routes are the first to overflow */
        add_shape(reading, shape, &targets);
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
        json_array_append_new(list, json_pack("{sssosIsI}", "kind", shapes[target->shape].name,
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
