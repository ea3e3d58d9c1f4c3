#include "tests/unit/support/daemon_rig.h"

#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/attach.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void record(const struct daemon_event *event, void *context)
{
    struct rig *rig = context;
    free(daemon_event_text(event));
    json_array_append_new(rig->events, daemon_event_json(event));
}

static void run_until_readable(struct rig *rig, int fd)
{
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0)
        event_base_loop(rig->base, EVLOOP_ONCE);
}

int rig_setup(void **state)
{
    (void)signal(SIGPIPE, SIG_IGN);
    struct rig *rig = *state = allocate(1, sizeof *rig);
    *rig = (struct rig){
        .base = event_base_new(), .folder = "/tmp/snag-rig-XXXXXX", .events = json_array()};
    (void)snprintf(rig->socket_path, sizeof rig->socket_path, "%s/sock",
                   (char *)must(mkdtemp(rig->folder)));
    struct daemon_options options = {
        .socket_path = rig->socket_path, .seed = "7", .on_event = record, .context = rig};
    rig->daemon = daemon_open(rig->base, &options, &(struct daemon_error){0});
    if (!rig->daemon)
        return -1;
    int fd = board_client_ask(rig->socket_path, ATTACH_REQUEST);
    run_until_readable(rig, fd);
    return board_client_attach(&rig->host, fd) ? 0 : -1;
}

int rig_teardown(void **state)
{
    struct rig *rig = *state;
    daemon_close(rig->daemon);
    board_client_detach(&rig->host);
    event_base_free(rig->base);
    json_decref(rig->events);
    json_decref(rig->answer);
    int result = rmdir(rig->folder); /* which fails if the socket was left behind */
    free(rig);
    return result;
}

int rig_send(const struct rig *rig, const char *request, const char *body)
{
    char *text = text_printf("%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", request,
                             body ? strlen(body) : 0, body ? body : "");
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    int fd = board_client_ask(rig->socket_path, text);
    free(text);
    return fd;
}

int rig_await(struct rig *rig, int fd)
{
    struct evbuffer *input = evbuffer_new();
    do
        run_until_readable(rig, fd);
    while (evbuffer_read(input, fd, -1) > 0);
    close(fd);
    evbuffer_add(input, "", 1);

    const char *text = (const char *)evbuffer_pullup(input, -1);
    const char *head_end = strstr(text, "\r\n\r\n");
    int status = head_end ? (int)strtol(text + strlen("HTTP/1.0"), NULL, 10) : 0;
    const char *body = head_end ? head_end + strlen("\r\n\r\n") : "";
    json_decref(rig->answer);
    rig->answer = json_loads(body, 0, NULL);
    if (!rig->answer)
        rig->answer = json_string(body);
    evbuffer_free(input);
    return status;
}

int rig_call(struct rig *rig, const char *request, const char *body)
{
    return rig_await(rig, rig_send(rig, request, body));
}

void rig_run_for(struct rig *rig, uint64_t duration_ns)
{
    for (uint64_t end_ns = clock_now_ns() + duration_ns; clock_now_ns() < end_ns;)
        event_base_loop(rig->base, EVLOOP_ONCE);
}

json_t *json_at(json_t *value, const char *path)
{
    while (*path) {
        size_t length = strcspn(path, "/");
        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
        path += length + (path[length] == '/');
    }
    return value;
}
