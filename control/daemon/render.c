/* Shared values, and the two forms of an event. */
#include "control/daemon/render.h"

#include "control/daemon/board_reader.h"
#include "control/daemon/daemon.h"
#include "control/rules/rules.h"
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

static void write_address(char text[ENDPOINT_TEXT_BYTES], const struct address *address,
                          unsigned port)
{
    char host[INET6_ADDRSTRLEN];
    bool is_v4 = address_is_v4(address);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &address->bytes[is_v4 ? 12 : 0], host, sizeof host);
    (void)snprintf(text, ENDPOINT_TEXT_BYTES, is_v4 ? "%s:%u" : "[%s]:%u", host, port);
}

struct ends_text render_ends_text(const struct endpoints *ends)
{
    static const char *const wires[WIRES] = {[WIRE_TLS] = "tls",
                                             [WIRE_HTTP1] = "http/1.1",
                                             [WIRE_HTTP2] = "h2",
                                             [WIRE_REDIS] = "redis",
                                             [WIRE_POSTGRES] = "postgres"};
    const char *transport = ends->is_unix ? "unix" : "tcp";
    struct ends_text text = {.side = ends->side == SIDE_SERVER ? "server" : "client",
                             .engine = ends->engine == ENGINE_RELAY ? "relay" : "shim",
                             .protocol = wires[ends->wire] ?: transport};
    if (ends->is_unix)
        return text;
    uint16_t peer_port = ends->side == SIDE_CLIENT ? ends->port : ends->client_port;
    uint16_t local_port = ends->side == SIDE_CLIENT ? ends->client_port : ends->port;
    write_address(text.peer, &ends->peer, peer_port);
    if (local_port)
        write_address(text.local, &ends->local, local_port);
    return text;
}

static void add_text(json_t *object, const char *name, const char *text)
{
    if (text && *text)
        json_object_set_new(object, name, render_text(text));
}

void render_endpoints(json_t *object, const struct endpoints *ends)
{
    if (ends->side == SIDE_ANY)
        return;
    struct ends_text text = render_ends_text(ends);
    add_text(object, "side", text.side);
    add_text(object, "engine", text.engine);
    add_text(object, "protocol", text.protocol);
    json_object_set_new(object, "decrypted", json_boolean(ends->is_decrypted));
    add_text(object, "peer", text.peer);
    add_text(object, "local", text.local);
    if (!ends->is_unix)
        json_object_set_new(object, "port", json_integer(ends->port));
}

char *render_line(const json_t *value)
{
    return json_text_write(value, 0);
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
    if (event->raw.type != EVENT_FAULT)
        return;
    add_count(object, "status", event->raw.status);
    const char *const *choices = rules_key_find("grpc_status")->choices;
    for (size_t i = 0; (event->raw.effects & BIT(EFFECT_GRPC_STATUS)) && choices[i]; i++)
        if (i == event->raw.grpc_status)
            add_text(object, "grpc_status", choices[i]);
}

static void add_marks(json_t *object, unsigned marks)
{
    if (marks & MARK_GRPC)
        json_object_set_new(object, "grpc", json_true());
    if (marks & (MARK_SHORT_HOST | MARK_SHORT_TARGET))
        json_object_set_new(object, "truncated",
                            json_pack("[s* s*]", marks & MARK_SHORT_HOST ? "host" : NULL,
                                      marks & MARK_SHORT_TARGET ? "path" : NULL));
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
    add_marks(object, event->raw.marks);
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
