#include "control/daemon/gate.h"

#include "control/daemon/daemon.h"
#include "control/util/memory.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define STRANGERS_MAX 512 /* connections that have not shown the token */
#define STRANGER_MAX_BYTES (256 << 10)
#define HELD_MAX_BYTES (3 * (size_t)DAEMON_BODY_MAX_BYTES + (1 << 20)) /* of all connections */

static const char too_busy[] =
    "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
    "{\"error\": \"the requests and answers under way are past the limit of 96MiB; try again\"}\n";

struct visitor {
    LIST_ENTRY(visitor) link; /* the newest first */
    struct gate *gate;
    struct bufferevent *stream;
    struct evhttp_connection *connection; /* NULL for an instant after the accept */
    size_t input_bytes;                   /* since its last whole request */
    size_t scanned_bytes;
    bool awaits_head;
    bool is_stranger;
    void (*on_close)(void *context);
    void *context;
};

struct gate {
    const struct auth *auth;
    struct event *review;
};

static _Thread_local LIST_HEAD(, visitor) visitors;

static struct visitor *visitor_of(struct evhttp_request *request)
{
    struct visitor *visitor = LIST_FIRST(&visitors);
    while (visitor && visitor->connection != evhttp_request_get_connection(request))
        visitor = LIST_NEXT(visitor, link);
    return visitor;
}

/* The value of that field, if the line is it. */
static char *value_of(char *line, const char *end, const char *name)
{
    size_t size = strlen(name);
    bool is_it = (size_t)(end - line) > size && !strncasecmp(line, name, size) && line[size] == ':';
    return is_it ? line + size + 1 : NULL;
}

static char *next_line(char *line, const char *end)
{
    char *line_end = memchr(line, '\n', (size_t)(end - line));
    return line_end ? line_end + 1 : (char *)end;
}

static bool has_token(const struct auth *auth, char *head, const char *end)
{
    for (char *line = next_line(head, end); line < end; line = next_line(line, end)) {
        char *value = value_of(line, end, "Authorization");
        if (!value)
            continue;
        char *text = must(strndup(value, (size_t)(next_line(line, end) - value)));
        for (size_t size = strlen(text); size && strchr(" \t\r\n", text[size - 1]);)
            text[--size] = '\0';
        bool has_it = auth_is_authorization(auth, text + strspn(text, " "));
        free(text);
        return has_it;
    }
    return false;
}

static void hide_body(char *head, const char *end)
{
    for (char *line = next_line(head, end); line < end; line = next_line(line, end))
        if (value_of(line, end, "Content-Length") || value_of(line, end, "Transfer-Encoding") ||
            value_of(line, end, "Expect"))
            *line = '_';
}

/* 0 until its blank line has come, or it is too long for the server to take. */
static size_t head_size(struct visitor *visitor, const char *text, size_t size)
{
    for (size_t *at = &visitor->scanned_bytes; *at < size; ++*at)
        if (text[*at] == '\n' && *at > 1 &&
            (text[*at - 1] == '\n' || !memcmp(text + *at - 2, "\n\r", 2)))
            return *at + 1;
    return size > GATE_HEAD_MAX_BYTES ? size : 0;
}

static void look_at_head(struct visitor *visitor)
{
    struct evbuffer *input = bufferevent_get_input(visitor->stream);
    size_t size = least(evbuffer_get_length(input), 2 * GATE_HEAD_MAX_BYTES);
    char *head = size ? must(evbuffer_pullup(input, (ssize_t)size)) : NULL;
    size_t whole_size = head_size(visitor, head, size);
    bufferevent_setwatermark(visitor->stream, EV_READ, whole_size ? 0 : size + 1, 0);
    bool is_admitted = whole_size && has_token(visitor->gate->auth, head, head + whole_size);
    evhttp_connection_set_max_body_size(visitor->connection,
                                        is_admitted ? DAEMON_BODY_MAX_BYTES : 0);
    if (!whole_size)
        return;
    visitor->awaits_head = false;
    visitor->is_stranger = !is_admitted;
    if (!is_admitted)
        hide_body(head, head + whole_size);
}

/* It runs before the server hears of the bytes. */
static void on_bytes(struct evbuffer *buffer, const struct evbuffer_cb_info *change, void *context)
{
    struct visitor *visitor = context;
    if (!change->n_added)
        return;
    if (buffer == bufferevent_get_input(visitor->stream)) {
        visitor->input_bytes += change->n_added;
        if (visitor->awaits_head)
            look_at_head(visitor);
    }
    if (evbuffer_get_length(buffer) + visitor->input_bytes > GATE_HEAD_MAX_BYTES)
        event_active(visitor->gate->review, 0, 0);
}

static void forget(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    struct visitor *visitor = context;
    if (visitor->on_close)
        visitor->on_close(visitor->context);
    evbuffer_remove_cb(bufferevent_get_input(visitor->stream), on_bytes, visitor);
    evbuffer_remove_cb(bufferevent_get_output(visitor->stream), on_bytes, visitor);
    LIST_REMOVE(visitor, link);
    free(visitor);
}

static size_t unsent_bytes(const struct visitor *visitor)
{
    return evbuffer_get_length(bufferevent_get_output(visitor->stream));
}

/* As a failure of its socket would, so that a request that is yet to be answered stays good. */
static void drop(struct visitor *visitor)
{
    bufferevent_trigger_event(visitor->stream, BEV_EVENT_ERROR | BEV_EVENT_READING, 0);
}

static void adopt_newcomers(void)
{
    struct visitor *visitor;
    LIST_FOREACH(visitor, &visitors, link)
    {
        if (visitor->connection)
            continue;
        bufferevent_getcb(visitor->stream, NULL, NULL, NULL, (void **)&visitor->connection);
        evhttp_connection_set_closecb(visitor->connection, forget, visitor);
    }
}

static void review(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    adopt_newcomers();
    size_t strangers = 0;
    size_t held_bytes = 0;
    size_t most_bytes = 0;
    struct visitor *heaviest = NULL;
    for (struct visitor *visitor = LIST_FIRST(&visitors), *next; visitor; visitor = next) {
        next = LIST_NEXT(visitor, link);
        size_t bytes = visitor->input_bytes + unsent_bytes(visitor);
        if (visitor->gate != context)
            continue;
        if (visitor->is_stranger && (++strangers > STRANGERS_MAX || bytes > STRANGER_MAX_BYTES)) {
            drop(visitor);
            continue;
        }
        held_bytes += bytes;
        heaviest = bytes > most_bytes ? visitor : heaviest;
        most_bytes = greatest(most_bytes, bytes);
    }
    if (held_bytes <= HELD_MAX_BYTES || held_bytes == most_bytes || !heaviest)
        return;
    if (!unsent_bytes(heaviest))
        send(bufferevent_getfd(heaviest->stream), too_busy, strlen(too_busy),
             MSG_NOSIGNAL | MSG_DONTWAIT);
    drop(heaviest);
}

/* The server makes its connection only after this, and the review comes before any byte is read. */
static struct bufferevent *on_accept(struct event_base *base, void *context)
{
    struct gate *gate = context;
    struct visitor *visitor = allocate(1, sizeof *visitor);
    *visitor = (struct visitor){.gate = gate,
                                .stream = must(bufferevent_socket_new(base, -1, 0)),
                                .awaits_head = gate->auth,
                                .is_stranger = gate->auth};
    LIST_INSERT_HEAD(&visitors, visitor, link);
    must(evbuffer_add_cb(bufferevent_get_input(visitor->stream), on_bytes, visitor));
    must(evbuffer_add_cb(bufferevent_get_output(visitor->stream), on_bytes, visitor));
    event_active(gate->review, 0, 0);
    return visitor->stream;
}

struct gate *gate_open(struct event_base *base, struct evhttp *http, const struct auth *auth)
{
    struct gate *gate = allocate(1, sizeof *gate);
    *gate = (struct gate){auth, must(event_new(base, -1, 0, review, gate))};
    evhttp_set_bevcb(http, on_accept, gate);
    return gate;
}

void gate_close(struct gate *gate)
{
    adopt_newcomers();
    event_free(gate->review);
    free(gate);
}

void gate_note_request(struct evhttp_request *request)
{
    struct visitor *visitor = visitor_of(request);
    visitor->input_bytes = evbuffer_get_length(bufferevent_get_input(visitor->stream));
    visitor->scanned_bytes = 0;
    visitor->awaits_head = visitor->gate->auth;
    if (visitor->awaits_head)
        look_at_head(visitor);
}

void gate_on_close(struct evhttp_request *request, void (*on_close)(void *context), void *context)
{
    struct visitor *visitor = visitor_of(request);
    visitor->on_close = on_close;
    visitor->context = context;
}
