/* The commands that report. With --json, each prints what the API gives. */
#include "control/cli/commands.h"

#include "control/cli/client.h"
#include "control/cli/fault_log.h"
#include "control/cli/output.h"
#include "control/rules/rules.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS_PER_PAGE 10000
#define MAX_BACKLOG 200

static json_int_t integer_at(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static const char *text_at(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static json_t *describe_faults(const json_t *stats)
{
    json_t *kinds = NULL;
    const char *kind = NULL;
    const json_t *count = NULL;
    json_object_foreach (json_object_get(stats, "faults_by_kind"), kind, count)
        kinds = output_extend(kinds, json_sprintf("%s %lld", kind, json_integer_value(count)));
    json_t *text = json_sprintf(kinds ? "%lld (%s)" : "%lld", integer_at(stats, "faults"),
                                json_string_value(kinds));
    json_decref(kinds);
    return text;
}

static json_t *describe_bytes(const json_t *bytes)
{
    json_t *up = output_size(json_object_get(bytes, "up"));
    json_t *down = output_size(json_object_get(bytes, "down"));
    json_t *text = json_sprintf("%s up, %s down", json_string_value(up), json_string_value(down));
    json_decref(up);
    json_decref(down);
    return text;
}

static void add_line(json_t *rows, const char *label, json_t *text)
{
    json_array_append_new(rows, json_pack("[so]", label, text));
}

static void print_totals(const json_t *stats)
{
    const json_t *connections = json_object_get(stats, "connections");
    json_t *rows = json_array();
    add_line(rows, "processes",
             output_processes(json_object_get(stats, "processes")) ?: json_string("none attached"));
    add_line(rows, "connections",
             json_sprintf("%lld (%lld open)", integer_at(connections, "total"),
                          integer_at(connections, "open")));
    if (integer_at(connections, "untracked"))
        add_line(rows, "untracked", json_sprintf("%lld", integer_at(connections, "untracked")));
    add_line(rows, "requests", json_sprintf("%lld", integer_at(stats, "requests")));
    add_line(rows, "bytes", describe_bytes(json_object_get(stats, "bytes")));
    if (integer_at(stats, "lost_bytes"))
        add_line(rows, "lost bytes", json_sprintf("%lld", integer_at(stats, "lost_bytes")));
    add_line(rows, "faults", describe_faults(stats));
    if (integer_at(stats, "events_dropped"))
        add_line(rows, "events dropped", json_sprintf("%lld", integer_at(stats, "events_dropped")));
    output_table(rows);
}

static void print_rule_counters(json_t *rules)
{
    json_t *rows = json_pack("[[sssssss]]", "RULE", "STATE", "MATCHED", "APPLIED", "ACTIVE",
                             "SKIPPED", "NEXT STEP");
    const char *id = NULL;
    const json_t *rule = NULL;
    json_object_foreach (rules, id, rule) {
        json_t *step =
            integer_at(rule, "step")
                ? json_sprintf("%lld/%lld", integer_at(rule, "step"), integer_at(rule, "steps"))
                : json_null();
        json_array_append_new(
            rows, json_pack("[ssIIIIo]", id, text_at(rule, "state"), integer_at(rule, "matched"),
                            integer_at(rule, "applied"), integer_at(rule, "active"),
                            integer_at(rule, "skipped"), step));
    }
    putchar('\n');
    output_table(rows);
}

int stats_command(int argc, char **argv)
{
    struct client client = {0};
    bool reset = false;
    const struct option_spec options[] = {
        {"reset", NULL, "zero the counters after showing them", .flag = &reset},
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "stats",
        .description =
            "Shows the attached processes, the traffic, and each rule's counters. APPLIED counts\n"
            "a connection or request once, and ACTIVE those under the fault now. SKIPPED counts\n"
            "faults that were chosen but could not be applied.\n",
        .examples = "snag stats\n"
                    "snag stats --json --reset\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    json_t *stats = client_call(&client, "GET", "/v1/stats", NULL);
    if (client.json) {
        output_json(stats);
    } else {
        print_totals(stats);
        if (json_object_size(json_object_get(stats, "rules")))
            print_rule_counters(json_object_get(stats, "rules"));
    }
    json_decref(stats);
    if (reset)
        json_decref(client_call(&client, "DELETE", "/v1/stats", NULL));
    return EXIT_SUCCESS;
}

/* All pages, as one object with `total` and `connections`. */
static json_t *fetch_connections(const struct client *client, bool faulted)
{
    json_t *all = must(json_array());
    size_t fetched = 0;
    do {
        char *route = text_printf("/v1/connections?limit=%d&offset=%zu%s", CONNECTIONS_PER_PAGE,
                                  json_array_size(all), faulted ? "&faulted=yes" : "");
        json_t *page = client_call(client, "GET", route, NULL);
        fetched = json_array_size(json_object_get(page, "connections"));
        json_array_extend(all, json_object_get(page, "connections"));
        json_decref(page);
        free(route);
    } while (fetched == CONNECTIONS_PER_PAGE);
    return must(
        json_pack("{sI so}", "total", (json_int_t)json_array_size(all), "connections", all));
}

static json_t *connection_row(const json_t *connection)
{
    json_t *rules = NULL;
    size_t index = 0;
    json_t *rule = NULL;
    json_array_foreach (json_object_get(connection, "rules"), index, rule)
        rules = output_extend(rules, json_incref(rule));
    const json_t *bytes = json_object_get(connection, "bytes");
    bool is_unix = json_is_string(json_object_get(connection, "unix"));
    return json_pack(
        "[I s I s O? O? o o o o?]", integer_at(connection, "id"), text_at(connection, "process"),
        integer_at(connection, "pid"), text_at(connection, "side"),
        json_object_get(connection, "port"), json_object_get(connection, is_unix ? "unix" : "peer"),
        output_size(json_object_get(bytes, "up")), output_size(json_object_get(bytes, "down")),
        json_sprintf("%.1fs", json_number_value(json_object_get(connection, "age_s"))), rules);
}

static void print_connections(const json_t *connections)
{
    json_t *rows = json_pack("[[ssssssssss]]", "CONN", "PROCESS", "PID", "SIDE", "PORT", "PEER",
                             "UP", "DOWN", "AGE", "RULES");
    for (size_t i = 0; i < json_array_size(connections); i++)
        json_array_append_new(rows, connection_row(json_array_get(connections, i)));
    output_table(rows);
}

int conns_command(int argc, char **argv)
{
    struct client client = {0};
    bool faulted = false;
    const struct option_spec options[] = {
        {"faulted", NULL, "list only those with a rule in force", .flag = &faulted},
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "conns",
        .description = "Lists the live connections of attached processes, oldest first.\n",
        .examples = "snag conns --faulted\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    json_t *list = fetch_connections(&client, faulted);
    if (client.json)
        output_json(list);
    else
        print_connections(json_object_get(list, "connections"));
    json_decref(list);
    return EXIT_SUCCESS;
}

static enum event_type type_of(const json_t *event)
{
    const char *type = text_at(event, "type");
    if (strcmp(type, "fault") == 0)
        return EVENT_FAULT;
    return strcmp(type, "cut") == 0 ? EVENT_CUT : EVENT_NOTICE;
}

static void print_event(const json_t *event, bool coloured)
{
    if (strcmp(text_at(event, "type"), "dropped") == 0) {
        printf("... and %lld more, which came too fast\n", integer_at(event, "count"));
        return;
    }
    int64_t time_ms = (int64_t)(json_number_value(json_object_get(event, "time")) * 1000 + 0.5);
    struct tm local = {0};
    localtime_r(&(time_t){time_ms / 1000}, &local);
    char *stamp = text_printf("%02d:%02d:%02d.%03d ", local.tm_hour, local.tm_min, local.tm_sec,
                              (int)(time_ms % 1000));
    char *text = daemon_event_text_from_json(event);
    fault_log_line(stdout, coloured, type_of(event), stamp, text);
    free(text);
    free(stamp);
}

/* Each server-sent event has one `data:` line, which says all that the others do. */
static void print_events(FILE *stream, bool as_json)
{
    bool coloured = fault_log_wants_colour(STDOUT_FILENO);
    char *line = NULL;
    size_t capacity = 0;
    while (!ferror(stdout) && getline(&line, &capacity, stream) > 0) {
        if (strncmp(line, "data:", strlen("data:")) != 0)
            continue;
        const char *data = line + strlen("data:");
        json_t *event = json_loads(data, 0, NULL);
        if (event && as_json)
            (void)fputs(data + strspn(data, " "), stdout);
        else if (event)
            print_event(event, coloured);
        json_decref(event);
        (void)fflush(stdout);
    }
    free(line);
}

int events_command(int argc, char **argv)
{
    struct client client = {0};
    const char *backlog = NULL;
    bool no_follow = false;
    const struct option_spec options[] = {
        {"backlog", "N", "start with this many recent events, up to 200", 'n', .value = &backlog},
        {"no-follow", NULL, "print the recent events, and end", .flag = &no_follow},
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "events",
        .description =
            "Prints faults as they fire, and skipped ones with the reason, until the daemon ends.\n"
            "With --json, each is an object on a line of its own.\n",
        .examples = "snag events\n"
                    "snag events --no-follow --json\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    uint64_t recent = no_follow ? MAX_BACKLOG : 0;
    if (backlog)
        recent = options_number("backlog", backlog, 0, MAX_BACKLOG);
    char *route =
        text_printf("/v1/events?backlog=%" PRIu64 "%s", recent, no_follow ? "&follow=no" : "");
    FILE *stream = client_stream(&client, route);
    print_events(stream, client.json);
    if (!no_follow && !ferror(stdout))
        message("the daemon has ended the stream");
    (void)fclose(stream);
    free(route);
    return EXIT_SUCCESS;
}

static void print_capabilities(const json_t *capabilities)
{
    json_t *rows = json_pack("[[sss]]", "SEMANTIC", "FIDELITY", "REASON");
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (capabilities, index, entry)
        json_array_append_new(rows,
                              json_pack("[sss]", text_at(entry, "semantic"),
                                        text_at(entry, "fidelity"), text_at(entry, "reason")));
    output_table(rows);
}

int capabilities_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {
        client_json_option(&client),
        client_socket_option(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "capabilities",
        .description = "Shows which faults of a transport-fault model are exact, emulated or\n"
                       "unsupported, and likewise what follows --clock. It needs no daemon.\n",
        .examples = "snag capabilities --json\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    json_t *report = rules_capabilities();
    if (client.json) {
        output_json(report);
    } else {
        json_t *all = json_object_get(report, "capabilities");
        json_array_extend(all, json_object_get(report, "clock"));
        print_capabilities(all);
    }
    json_decref(report);
    return EXIT_SUCCESS;
}
