#include "control/daemon/router.h"

#include "control/daemon/networks.h"
#include "control/daemon/reach.h"
#include "control/daemon/routes.h"
#include "control/daemon/wardens.h"
#include "control/dashboard/assets.h"
#include "control/util/memory.h"
#include "core/shared/attach.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>

enum route_method { GET, PUT, POST, PATCH, DELETE, METHODS };

static const struct {
    const char *name;
    enum evhttp_cmd_type command;
    bool has_body;
} methods[METHODS] = {
    [GET] = {"GET", EVHTTP_REQ_GET, false},          [PUT] = {"PUT", EVHTTP_REQ_PUT, true},
    [POST] = {"POST", EVHTTP_REQ_POST, true},        [PATCH] = {"PATCH", EVHTTP_REQ_PATCH, true},
    [DELETE] = {"DELETE", EVHTTP_REQ_DELETE, false},
};

struct route {
    const char *path;                /* one that ends with a slash is followed by an id */
    const char *parameters[METHODS]; /* as api_request_read_query takes them, or NULL */
    void (*handlers[METHODS])(struct api_request *call);
};

/* clang-format off */
static const struct route routes[] = {
    {"/v1/rules", {[GET] = "format ", [POST] = "before dry_run "},
     {[GET] = route_list_rules, [PUT] = route_replace_rules, [POST] = route_add_rule,
      [DELETE] = route_clear_rules}},
    {"/v1/rules/", {[GET] = "format ", [PUT] = "before dry_run "},
     {[GET] = route_read_rule, [PUT] = route_put_rule, [PATCH] = route_adjust_rule,
      [DELETE] = route_remove_rule}},
    {"/v1/state", {0}, {[GET] = route_read_state, [PATCH] = route_change_state}},
    {"/v1/stats", {0}, {[GET] = route_read_stats, [DELETE] = route_reset_stats}},
    {"/v1/history", {0}, {[GET] = route_history}},
    {"/v1/connections", {[GET] = "limit offset order faulted search ids "},
     {[GET] = route_list_connections}},
    {"/v1/connections/", {0}, {[DELETE] = route_cut_connection}},
    {"/v1/cut", {0}, {[POST] = route_cut}},
    {"/v1/wait/", {[GET] = "times timeout "}, {[GET] = route_wait}},
    {"/v1/events", {[GET] = "backlog per_type ticks follow "}, {[GET] = route_events}},
    {"/v1/nodes", {0}, {[GET] = route_list_nodes}},
    {"/v1/services/", {0}, {[POST] = route_steer_service}},
    {"/v1/partitions", {0}, {[POST] = route_partition, [DELETE] = route_heal}},
    {"/v1/clock", {0}, {[GET] = route_read_clock, [POST] = route_change_clock}},
    {"/v1/keys", {0}, {[GET] = route_keys}},
    {"/v1/chaos", {[GET] = "probability match faults "}, {[GET] = route_chaos}},
    {"/v1/capabilities", {0}, {[GET] = route_capabilities}},
    {"/v1/ca", {0}, {[GET] = route_ca}},
    {"/v1/variables", {0}, {[POST] = route_variables}},
    {"/metrics", {0}, {[GET] = route_metrics}},
};
/* clang-format on */

static const char *path_of(struct evhttp_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return path ? path : "";
}

static const struct route *find_route(const char *path)
{
    for (const struct route *route = routes; route < routes + sizeof routes / sizeof *routes;
         route++) {
        size_t length = strlen(route->path);
        bool takes_id = route->path[length - 1] == '/';
        if (strncmp(path, route->path, length) == 0 && takes_id == (path[length] != '\0'))
            return route;
    }
    return NULL;
}

static void refuse_method(struct evhttp_request *request, const struct route *route)
{
    char allowed[sizeof "GET, PUT, POST, PATCH, DELETE"] = "";
    char *end = allowed;
    for (int method = 0; method < METHODS; method++)
        if (route->handlers[method])
            end = stpcpy(stpcpy(end, *allowed ? ", " : ""), methods[method].name);
    reply_header(request, "Allow", allowed);
    reply_error(request, STATUS_BAD_METHOD, "%.64s takes %s", path_of(request), allowed);
}

static void run(struct daemon *daemon, struct evhttp_request *request, const struct route *route,
                enum route_method method)
{
    size_t id_size = 0;
    char *id = must(evhttp_uridecode(path_of(request) + strlen(route->path), 0, &id_size));
    struct api_request call = {.daemon = daemon, .request = request, .id = id};
    if (strlen(id) != id_size)
        reply_error(request, STATUS_BAD_REQUEST, "an id cannot hold a NUL");
    else if (method != GET && route->handlers[GET] != route_read_rule &&
             request_header(request, "If-Match"))
        reply_error(request, STATUS_BAD_REQUEST, "If-Match guards only /v1/rules/ID");
    else if (api_request_read_query(&call, route->parameters[method] ?: "") &&
             (!methods[method].has_body || api_request_read_body(&call)))
        route->handlers[method](&call);
    if (method != GET)
        daemon_announce_change(daemon);
    evhttp_clear_headers(&call.query);
    json_decref(call.body);
    free(id);
}

static void serve_api(struct daemon *daemon, struct evhttp_request *request, bool is_local)
{
    const struct route *route = find_route(path_of(request));
    /* That one reads files of the caller's choosing. */
    if (!route || (route->handlers[POST] == route_variables && !is_local)) {
        reply_error(request, STATUS_NOT_FOUND, "no route %.64s; try /v1/rules or /v1/stats",
                    path_of(request));
        return;
    }
    enum evhttp_cmd_type command = evhttp_request_get_command(request);
    if (command == EVHTTP_REQ_HEAD && route->handlers[GET] != route_events)
        command = EVHTTP_REQ_GET;
    for (int method = 0; method < METHODS; method++) {
        if (methods[method].command == command && route->handlers[method]) {
            run(daemon, request, route, method);
            return;
        }
    }
    refuse_method(request, route);
}

static void attach_host(struct daemon *daemon, int fd, bool is_relay)
{
    struct attach_facts facts = reach_examine(fd);
    if (!mappings_send(&daemon->memory, fd, facts, is_relay,
                       daemon->tls ? daemon->tls->settings_fd : -1) &&
        !is_relay)
        feed_post_lapse(&daemon->feed,
                        "faults lapsed for a process that started while the daemon did not answer");
    networks_survey(daemon->memory.board, fd, facts.pid);
}

void router_serve_local(struct evhttp_request *request, void *context)
{
    const char *path = path_of(request);
    bool is_relay = strcmp(path, ATTACH_RELAY_PATH) == 0;
    bool is_warden = strncmp(path, WARDEN_PATH, strlen(WARDEN_PATH)) == 0;
    if (!is_relay && !is_warden && strcmp(path, ATTACH_PATH) != 0) {
        serve_api(context, request, true);
        return;
    }
    /* libevent cannot send descriptors, so the answer goes around it, and the connection ends. */
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
    if (is_warden)
        wardens_admit(context, path + strlen(WARDEN_PATH), fd);
    else
        attach_host(context, fd, is_relay);
    evhttp_connection_free(connection);
}

static void add_browser_headers(struct evhttp_request *request)
{
    reply_header(request, "Content-Security-Policy", DASHBOARD_CONTENT_SECURITY_POLICY);
    reply_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    reply_header(request, "X-Content-Type-Options", "nosniff");
    reply_header(request, "Referrer-Policy", "no-referrer"); /* the page's URL holds the token */
    reply_header(request, "Cache-Control", "no-store");
}

void router_serve_remote(struct evhttp_request *request, void *context)
{
    struct daemon *daemon = context;
    add_browser_headers(request);
    if (!auth_host(&daemon->auth, request))
        return;
    const struct dashboard_asset *asset = dashboard_asset_find(path_of(request));
    if (asset && (evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), asset->bytes, asset->size,
                               NULL, NULL);
        reply_send(request, STATUS_OK, asset->content_type);
    } else if (auth_origin(request) && auth_token(&daemon->auth, request)) {
        serve_api(daemon, request, false);
    }
}
