#include "control/cli/client.h"

#include "control/cli/fanout.h"
#include "control/daemon/api_request.h"
#include "control/daemon/socket_path.h"
#include "control/tls/variables.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"
#include "core/shared/attach.h"

#include <errno.h>
#include <event2/http.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_S 10
#define FIRST_ERROR_STATUS 400

struct option_spec client_socket_option(struct client *client)
{
    return (struct option_spec){"socket", "PATH",
                                "the control socket (default: $SNAG_SOCKET, or the user's own)",
                                .value = &client->socket};
}

struct option_spec client_json_option(struct client *client)
{
    return (struct option_spec){"json", NULL, "print JSON", .flag = &client->json};
}

__attribute__((noreturn)) static void refuse_several(const json_t *sockets)
{
    message("%zu daemons are running; name one with --socket or SNAG_SOCKET:",
            json_array_size(sockets));
    size_t index = 0;
    const json_t *path = NULL;
    json_array_foreach (sockets, index, path)
        message("  --socket %s", json_string_value(path));
    exit(EXIT_USAGE);
}

char *client_find_socket(const struct client *client)
{
    if (client->socket && !*client->socket)
        exit(usage_error("--socket needs a value: PATH"));
    const char *named = client->socket ? client->socket : getenv(ENV_SOCKET);
    if (named && *named)
        return must(strdup(named));

    json_t *live = socket_path_list_live();
    if (json_array_size(live) > 1)
        refuse_several(live);
    const char *only = json_string_value(json_array_get(live, 0));
    struct daemon_error error;
    char *path = only ? must(strdup(only)) : socket_path_default(&error);
    json_decref(live);
    if (!path) {
        message("%s", error.text);
        exit(EXIT_FAILURE);
    }
    return path;
}

static void set_patience(int fd, time_t seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* The daemon on TCP that this process is to steer, or NULL for the socket's. */
static const struct remote *find_remote(const struct client *client, bool streams)
{
    static const struct remote *chosen;
    if (chosen)
        return chosen;
    if (client->socket && client->urls.count)
        exit(usage_error("--socket does not go with --url"));
    size_t count = 0;
    const struct remote *remotes =
        client->socket ? NULL : remotes_read(&client->urls, client->token, &count);
    free(client->urls.items);
    if (client->token && !count)
        exit(usage_error("--token is for --url, which is not given"));
    return chosen = count > 1 ? fanout_split(remotes, count, client->json, streams)
                    : count   ? remotes
                              : NULL;
}

static int connect_to_daemon(const struct client *client)
{
    char *path = client_find_socket(client);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!memccpy(address.sun_path, path, '\0', sizeof address.sun_path))
        exit(usage_error("a socket's path holds at most %zu bytes: %s", sizeof address.sun_path - 1,
                         path));
    free(path);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        set_patience(fd, PATIENCE_S);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return fd;
    }
    if (errno == ENOENT || errno == ECONNREFUSED)
        message("no daemon is running at %s; start one with 'snag run' or 'snag daemon'",
                address.sun_path);
    else
        message("cannot reach the daemon at %s: %m", address.sun_path);
    exit(EXIT_FAILURE);
}

/* HTTP/1.0 has the answer end with the connection, and keeps chunks out of it. A failure to send
 * is not reported: the daemon may have refused early, and then its answer says why. */
static void send_request(int fd, const struct remote *remote, const char *method, const char *route,
                         const json_t *body)
{
    char *content = must(body ? json_dumps(body, JSON_COMPACT) : strdup(""));
    if (strlen(content) > DAEMON_BODY_MAX_BYTES) {
        message("the rules come to %zu bytes of JSON, and a daemon takes %zu at once; start it "
                "with -c instead",
                strlen(content), (size_t)DAEMON_BODY_MAX_BYTES);
        exit(EXIT_USAGE);
    }
    char *request = text_printf("%s %s HTTP/1.0\r\nHost: %s%s%s\r\nContent-Length: %zu\r\n\r\n%s",
                                method, route, remote ? remote->authority : "snag",
                                remote ? "\r\nAuthorization: Bearer " : "",
                                remote ? remote->token : "", strlen(content), content);
    size_t size = strlen(request);
    ssize_t sent = 0;
    for (size_t offset = 0; offset < size && sent >= 0; offset += (size_t)sent)
        sent = send(fd, request + offset, size - offset, MSG_NOSIGNAL);
    free(request);
    free(content);
}

__attribute__((noreturn)) static void fail_to_read(FILE *answer)
{
    if (ferror(answer) && errno == EAGAIN)
        message("the daemon has not answered for %d s; is it stopped?", PATIENCE_S);
    else
        message("no valid answer came; is that the socket of a snag daemon?");
    exit(EXIT_FAILURE);
}

/* Leaves `answer` at the start of its body, and returns its status. */
static long read_head(FILE *answer)
{
    char line[1024];
    if (!fgets(line, sizeof line, answer) || strncmp(line, "HTTP/1.", strlen("HTTP/1.")) != 0 ||
        !strchr(line, ' '))
        fail_to_read(answer);
    long status = strtol(strchr(line, ' '), NULL, 10);
    while (strcmp(line, "\r\n") != 0) {
        if (!fgets(line, sizeof line, answer))
            fail_to_read(answer);
        size_t skipped = strlen(WARNING_HEADER ": ");
        if (strncmp(line, WARNING_HEADER ": ", skipped) == 0)
            message("warning: %.*s", (int)strcspn(line + skipped, "\r"), line + skipped);
    }
    return status;
}

static FILE *request(const struct client *client, const char *method, const char *route,
                     json_t *body, bool streams, long *status)
{
    const struct remote *remote = find_remote(client, streams);
    int fd = remote ? remote_dial(remote, PATIENCE_S) : connect_to_daemon(client);
    set_patience(fd, client->is_patient ? 0 : PATIENCE_S);
    send_request(fd, remote, method, route, body);
    json_decref(body);
    FILE *answer = must(fdopen(fd, "r"));
    *status = read_head(answer);
    if (*status < FIRST_ERROR_STATUS)
        return answer;

    json_t *refusal = json_loadf(answer, 0, NULL);
    const char *reason = json_string_value(json_object_get(refusal, "error"));
    if (remote && *status == STATUS_UNAUTHORIZED)
        message("the daemon at %s does not take that token", remote->url);
    else if (reason)
        message("%s", reason);
    else
        message("the daemon refused with HTTP status %ld", *status);
    json_decref(refusal);
    exit(*status == HTTP_BADREQUEST || *status == HTTP_ENTITYTOOLARGE ? EXIT_USAGE : EXIT_FAILURE);
}

json_t *client_call(const struct client *client, const char *method, const char *route,
                    json_t *body)
{
    long status = 0;
    FILE *answer = request(client, method, route, body, false, &status);
    json_t *result =
        status == HTTP_NOCONTENT ? json_null() : json_loadf(answer, JSON_ALLOW_NUL, NULL);
    if (!result)
        fail_to_read(answer);
    (void)fclose(answer);
    return result;
}

json_t *client_variables(const struct client *client)
{
    return client_call(client, "POST", "/v1/variables", variables_of_caller());
}

void client_warn_if_off(const struct client *client)
{
    json_t *state = client_call(client, "GET", "/v1/state", NULL);
    if (json_is_false(json_object_get(state, "enabled")))
        message("the master switch is off, so nothing fires until 'snag on'");
    json_decref(state);
}

FILE *client_stream(const struct client *client, const char *route)
{
    long status = 0;
    FILE *answer = request(client, "GET", route, NULL, true, &status);
    set_patience(fileno(answer), 0);
    return answer;
}

char *client_route(const char *prefix, const char *name)
{
    char *segment = must(evhttp_encode_uri(name));
    char *route = text_printf("%s%s", prefix, segment);
    free(segment);
    return route;
}
