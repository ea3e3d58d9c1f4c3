/* GET /metrics: the stats in Prometheus's text format. Counters ignore a reset of the stats. */
#include "control/daemon/routes.h"

#include <event2/buffer.h>

static void write_family(struct evbuffer *text, const char *name, const char *type,
                         const char *help)
{
    evbuffer_add_printf(text, "# HELP snag_%s %s\n# TYPE snag_%s %s\n", name, help, name, type);
}

static void write_plain(struct evbuffer *text, const char *name, const char *type, const char *help,
                        json_int_t value)
{
    write_family(text, name, type, help);
    evbuffer_add_printf(text, "snag_%s %" JSON_INTEGER_FORMAT "\n", name, value);
}

static void write_labelled(struct evbuffer *text, const char *name, const char *label,
                           const char *label_value, json_int_t value)
{
    evbuffer_add_printf(text, "snag_%s{%s=\"", name, label);
    for (const char *at = label_value; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            evbuffer_add(text, "\\", 1);
        evbuffer_add(text, *at == '\n' ? "n" : at, 1);
    }
    evbuffer_add_printf(text, "\"} %" JSON_INTEGER_FORMAT "\n", value);
}

/* 0 if it is absent. */
static json_int_t count_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static void write_totals(struct evbuffer *text, const json_t *stats)
{
    const json_t *connections = json_object_get(stats, "connections");
    write_plain(text, "connections_total", "counter", "Connections accepted or dialled.",
                count_of(connections, "total"));
    write_plain(text, "connections_open", "gauge", "Connections open now.",
                count_of(connections, "open"));
    write_plain(text, "connections_untracked_total", "counter",
                "Connections that passed untouched, for want of memory or a slot.",
                count_of(connections, "untracked"));
    write_plain(text, "requests_total", "counter", "HTTP requests seen.",
                count_of(stats, "requests"));
    write_plain(text, "faults_total", "counter", "Faults applied.", count_of(stats, "faults"));
    write_plain(text, "lost_bytes_total", "counter", "Held bytes that never reached their peer.",
                count_of(stats, "lost_bytes"));
    write_plain(text, "events_dropped_total", "counter",
                "Events that came faster than the daemon read them.",
                count_of(stats, "events_dropped"));

    write_family(text, "effects_total", "counter", "Faults applied, under each of their kinds.");
    for (int effect = 0; effect < EFFECTS; effect++)
        write_labelled(text, "effects_total", "kind", effect_name(effect),
                       count_of(json_object_get(stats, "faults_by_kind"), effect_name(effect)));

    const json_t *bytes = json_object_get(stats, "bytes");
    write_family(text, "bytes_total", "counter", "Bytes moved; down is from server to client.");
    write_labelled(text, "bytes_total", "stream", "up", count_of(bytes, "up"));
    write_labelled(text, "bytes_total", "stream", "down", count_of(bytes, "down"));
}

/* One series for each member of `object`: its count `member`, or the member itself if NULL. */
static void write_each(struct evbuffer *text, const char *name, const char *label, json_t *object,
                       const char *member)
{
    for (void *each = json_object_iter(object); each; each = json_object_iter_next(object, each)) {
        const char *key = json_object_iter_key(each);
        write_labelled(text, name, label, key,
                       member ? count_of(json_object_iter_value(each), member)
                              : count_of(object, key));
    }
}

static void write_processes(struct evbuffer *text, const json_t *processes)
{
    json_t *by_name = json_object();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(processes, i), "name"));
        json_object_set_new(by_name, name, json_integer(count_of(by_name, name) + 1));
    }
    write_family(text, "processes", "gauge", "Processes attached now.");
    write_each(text, "processes", "name", by_name, NULL);
    json_decref(by_name);
}

static void write_rules(struct evbuffer *text, json_t *rules)
{
    static const struct {
        const char *name;
        const char *type;
        const char *member;
        const char *help;
    } families[] = {
        {"rule_matched_total", "counter", "matched", "Units that the rule matched."},
        {"rule_applied_total", "counter", "applied", "Units on which its fault took effect."},
        {"rule_skipped_total", "counter", "skipped", "Faults chosen, but not applied."},
        {"rule_active", "gauge", "active", "Connections under its fault now."},
    };
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        write_family(text, families[i].name, families[i].type, families[i].help);
        write_each(text, families[i].name, "rule", rules, families[i].member);
    }
}

void route_metrics(struct api_request *call)
{
    struct evbuffer *text = evhttp_request_get_output_buffer(call->request);
    json_t *state = daemon_state(call->daemon);
    json_t *stats = daemon_lifetime_stats(call->daemon);
    write_family(text, "build_info", "gauge", "The daemon's version.");
    write_labelled(text, "build_info", "version", SNAG_VERSION, 1);
    write_plain(text, "enabled", "gauge", "The master switch.",
                json_is_true(json_object_get(state, "enabled")));
    write_plain(text, "spike", "gauge", "Whether a spike is on.",
                json_is_true(json_object_get(state, "spike")));
    write_plain(text, "rules_file_failing", "gauge",
                "Whether the rules file was refused at its last reload.",
                json_is_string(json_object_get(state, "rules_file_error")));
    write_totals(text, stats);
    write_processes(text, json_object_get(stats, "processes"));
    write_rules(text, json_object_get(stats, "rules"));
    json_decref(stats);
    json_decref(state);
    reply_send(call->request, STATUS_OK, "text/plain; version=0.0.4; charset=utf-8");
}
