/* Shared values, and the two forms of an event. */
#include "control/daemon/render.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/daemon.h"
#include "control/util/clock.h"
#include "control/util/json_text.h"
#include "control/util/memory.h"
#include "control/util/text.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

json_t *render_text(const char *text)
{
    char *printable = text_printable(text);
    json_t *string = json_string(printable);
    free(printable);
    return must(string);
}

json_t *render_name(const char *name)
{
    return *name ? render_text(name) : json_null();
}

json_t *render_count(uint64_t count)
{
    return json_integer(counted_since(count, 0));
}

json_t *render_bytes(const uint64_t bytes[DIRECTIONS])
{
    return json_pack("{so so}", "up", render_count(bytes[UP]), "down", render_count(bytes[DOWN]));
}

static json_t *render_address(const struct address *address, unsigned port)
{
    char text[INET6_ADDRSTRLEN];
    if (address_is_v4(address))
        return json_sprintf("%s:%u", inet_ntop(AF_INET, &address->bytes[12], text, sizeof text),
                            port);
    return json_sprintf("[%s]:%u", inet_ntop(AF_INET6, address->bytes, text, sizeof text), port);
}

void render_endpoints(json_t *object, const struct endpoints *ends)
{
    if (ends->side == SIDE_ANY)
        return;
    json_object_set_new(object, "side",
                        json_string(ends->side == SIDE_SERVER ? "server" : "client"));
    json_object_set_new(object, "engine",
                        json_string(ends->engine == ENGINE_RELAY ? "relay" : "shim"));
    static const char *const wires[WIRES] = {[WIRE_TLS] = "tls",
                                             [WIRE_HTTP1] = "http/1.1",
                                             [WIRE_HTTP2] = "h2",
                                             [WIRE_REDIS] = "redis",
                                             [WIRE_POSTGRES] = "postgres"};
    json_object_set_new(object, "protocol",
                        json_string(wires[ends->wire]
                                        ?: ends->is_unix ? "unix"
                                                         : "tcp"));
    json_object_set_new(object, "decrypted", json_boolean(ends->is_decrypted));
    if (ends->is_unix)
        return;
    uint16_t peer_port = ends->side == SIDE_CLIENT ? ends->port : ends->client_port;
    uint16_t local_port = ends->side == SIDE_CLIENT ? ends->client_port : ends->port;
    json_object_set_new(object, "peer", render_address(&ends->peer, peer_port));
    if (local_port)
        json_object_set_new(object, "local", render_address(&ends->local, local_port));
    json_object_set_new(object, "port", json_integer(ends->port));
}

char *render_line(const json_t *value)
{
    return json_text_write(value, 0);
}

static void add_text(json_t *object, const char *name, const char *text)
{
    if (text && *text)
        json_object_set_new(object, name, render_text(text));
}

static void add_count(json_t *object, const char *name, uint64_t count)
{
    if (count)
        json_object_set_new(object, name, render_count(count));
}

static void add_firing(json_t *object, const struct daemon_event *event)
{
    add_count(object, "step", (uint64_t)event->raw.step + 1);
    add_count(object, "match", event->raw.ordinal + 1);
    json_t *names = json_array();
    for (int effect = 0; effect < EFFECTS; effect++)
        if (event->raw.effects & BIT(effect))
            json_array_append_new(names, json_string(effect_name(effect)));
    json_object_set_new(object, "effects", names);
}

json_t *daemon_event_json(const struct daemon_event *event)
{
    static const char *const types[EVENT_TYPES] = {
        [EVENT_FAULT] = "fault",     [EVENT_SKIPPED] = "skipped", [EVENT_NOTICE] = "notice",
        [EVENT_CUT] = "cut",         [EVENT_OPENED] = "opened",   [EVENT_REQUEST] = "request",
        [EVENT_COMMAND] = "command", [EVENT_MESSAGE] = "message", [EVENT_LOOKUP] = "lookup",
        [EVENT_CLOSED] = "closed",
    };
    json_t *object =
        must(json_pack("{ss so sf}", "type", types[event->raw.type], "sequence",
                       render_count(event->sequence), "time", clock_unix_s(event->raw.time_ns)));
    add_text(object, "rule", event->rule);
    if (event->raw.type == EVENT_FAULT || event->raw.type == EVENT_SKIPPED)
        add_firing(object, event);
    add_count(object, "pid", (uint32_t)event->raw.pid);
    add_text(object, "process", event->raw.process);
    add_text(object, "node", event->raw.node_name);
    add_count(object, "connection", event->raw.connection);
    render_endpoints(object, &event->raw.ends);
    add_text(object, "sni", event->raw.server_name);
    add_text(object, "method", event->raw.method);
    add_text(object, "host", event->raw.host);
    add_text(object, *event->raw.method ? "path" : "command", event->raw.target);
    add_text(object, "reason", event->raw.type == EVENT_COMMAND ? NULL : event->raw.reason);
    if (event->raw.type == EVENT_CLOSED) {
        json_object_set_new(object, "bytes", render_bytes(event->raw.bytes));
        json_object_set_new(object, "messages", render_count(event->raw.messages));
    }
    return object;
}

static const char *text_member(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static void write_member(FILE *line, const json_t *event, const char *before, const char *name)
{
    const json_t *value = json_object_get(event, name);
    if (json_is_string(value))
        (void)fprintf(line, "%s%s", before, json_string_value(value));
    else if (json_is_integer(value))
        (void)fprintf(line, "%s%" JSON_INTEGER_FORMAT, before, json_integer_value(value));
}

/* fault outage [status] GET /verify on connection 17 from 127.0.0.1:51234 in nginx/4242 */
char *daemon_event_text_from_json(const json_t *event)
{
    char *text = NULL;
    size_t size = 0;
    FILE *line = must(open_memstream(&text, &size));
    write_member(line, event, "", "type");
    write_member(line, event, " ", "count");
    write_member(line, event, " ", "rule");
    const json_t *effects = json_object_get(event, "effects");
    for (size_t i = 0; i < json_array_size(effects); i++) {
        const char *name = json_string_value(json_array_get(effects, i));
        (void)fprintf(line, "%s%s%s", i ? " " : " [", name ? name : "",
                      i + 1 == json_array_size(effects) ? "]" : "");
    }
    write_member(line, event, " ", "method");
    write_member(line, event, " ", "path");
    write_member(line, event, " ", "command");
    if (!json_object_get(event, "method"))
        write_member(line, event, " of ", "host");
    write_member(line, event, " on connection ", "connection");
    write_member(line, event, strcmp(text_member(event, "side"), "client") ? " from " : " to ",
                 "peer");
    write_member(line, event, " for ", "sni");
    write_member(line, event, " in ", "process");
    write_member(line, event, *text_member(event, "process") ? "/" : " in process ", "pid");
    write_member(line, event, " of node ", "node");
    write_member(line, event, ": ", "reason");
    (void)fclose(line);

    char *printable = text_printable(must(text));
    free(text);
    return printable;
}

char *daemon_event_text(const struct daemon_event *event)
{
    json_t *object = daemon_event_json(event);
    char *text = daemon_event_text_from_json(object);
    json_decref(object);
    return text;
}
