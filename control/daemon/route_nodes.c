/* The routes of nodes: their list, the actions of a service, and partitions. */
#include "control/daemon/partitions.h"
#include "control/daemon/render.h"
#include "control/daemon/routes.h"
#include "control/daemon/wardens.h"
#include "control/util/listeners.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/nodes.h"

#include <stdlib.h>
#include <string.h>

/* The first ones are in the order of enum order. */
static const char *const actions[] = {"pause",   "resume",     "stop",      "kill", "start",
                                      "restart", "disconnect", "reconnect", NULL};
enum { ACTION_DISCONNECT = ORDER_END, ACTION_RECONNECT };

static void add_port(uint16_t port, void *ports)
{
    size_t place = 0;
    while (place < json_array_size(ports) &&
           json_integer_value(json_array_get(ports, place)) < port)
        place++;
    if (json_integer_value(json_array_get(ports, place)) != port)
        json_array_insert_new(ports, place, json_integer(port));
}

static json_t *render_node(struct daemon *daemon, uint16_t node)
{
    static const char *const states[NODE_STATES] = {"starting", "running", "paused", "stopped",
                                                    "exited"};
    const struct board *board = daemon->memory.board;
    json_t *processes = must(json_array());
    json_t *ports = must(json_array());
    struct identity process;
    bool is_unseen = false; /* a process of it is in a PID namespace that /proc does not show */
    for (uint32_t i = 0, slots = board_reader_process_slots(board); i < slots; i++) {
        if (!board_reader_process(board, i, &process) || process.node != node ||
            atomic_load(&board->processes[i].is_twin))
            continue;
        json_array_append_new(
            processes, json_pack("{si so}", "pid", process.pid, "name", render_text(process.name)));
        if (atomic_load(&board->processes[i].pid) > 0)
            listeners_each_port(process.pid, add_port, ports);
        else
            is_unseen = true;
    }
    if (is_unseen)
        nodes_each_port(board, node, add_port, ports);

    char name[NODE_NAME_BYTES];
    enum node_state state = json_array_size(processes) ? NODE_RUNNING : NODE_EXITED;
    bool is_service = false;
    bool has_warden = wardens_describe(daemon, nodes_name(board, node, name), &state, &is_service);
    return must(json_pack("{so ss ss sb so so}", "name", render_text(name), "state", states[state],
                          "kind",
                          is_service   ? "service"
                          : has_warden ? "run"
                                       : "name",
                          "disconnected", partitions_isolates(&daemon->book, name), "processes",
                          processes, "ports", ports));
}

/* A name that only a clock has been set for is no node yet. */
static bool is_node(const struct board *board, uint16_t node)
{
    return node && atomic_load(&board->nodes.has_run[node]);
}

void route_list_nodes(struct api_request *call)
{
    const struct board *board = call->daemon->memory.board;
    json_t *nodes = must(json_array());
    daemon_live_processes(call->daemon);
    for (uint16_t node = 1; node <= nodes_count(board); node++)
        if (is_node(board, node))
            json_array_append_new(nodes, render_node(call->daemon, node));
    reply_json(call->request, STATUS_OK, json_pack("{so}", "nodes", nodes));
}

static bool refuse_node(const struct api_request *call, enum status status, const char *name)
{
    return reply_error(call->request, status,
                       "no node is named '%.64s'; 'snag nodes' lists those that --name and "
                       "--service have started",
                       name);
}

struct action {
    struct daemon *daemon;
    struct evhttp_request *request;
    uint16_t node;
};

static void finish_action(void *context, const char *problem)
{
    struct action *action = context;
    daemon_live_processes(action->daemon);
    if (problem)
        reply_error(action->request, STATUS_CONFLICT, "%s", problem);
    else
        reply_json(action->request, STATUS_OK, render_node(action->daemon, action->node));
    free(action);
}

void route_steer_service(struct api_request *call)
{
    struct daemon *daemon = call->daemon;
    uint16_t node = nodes_find(daemon->memory.board, call->id);
    unsigned chosen = 0;
    if (!api_request_members(call, "action ") ||
        !api_request_pick(call, "action", actions, &chosen) ||
        !(is_node(daemon->memory.board, node) || refuse_node(call, STATUS_NOT_FOUND, call->id)))
        return;
    struct action *action = allocate(1, sizeof *action);
    *action = (struct action){daemon, call->request, node};
    if (chosen >= ACTION_DISCONNECT) {
        struct rules_error error;
        json_t *ids = chosen == ACTION_RECONNECT
                          ? partitions_heal(&daemon->book, call->id)
                          : partitions_isolate(&daemon->book, call->id, &error);
        finish_action(action, ids ? NULL : error.text);
        json_decref(ids);
    } else if (!wardens_order(daemon, call->id, chosen, finish_action, action)) {
        finish_action(action, "snag is not the parent of that node, so it can only disconnect and "
                              "reconnect it; start it with --service, or with 'snag run --name'");
    }
}

/* Adds `mark` for each node that the group's globs match. Each glob must match one. */
static bool mark_group(const struct api_request *call, const char *group, uint8_t mark,
                       uint8_t *marks)
{
    const struct board *board = call->daemon->memory.board;
    char *globs = must(strdup(group));
    bool matches = true;
    for (char *rest = globs, *glob; matches && (glob = strsep(&rest, ","));) {
        glob += strspn(glob, " ");
        glob[strcspn(glob, " ")] = '\0';
        matches = false;
        char name[NODE_NAME_BYTES];
        for (uint16_t node = 1; node <= nodes_count(board); node++) {
            nodes_name(board, node, name);
            bool is_member =
                is_node(board, node) && glob_match(glob, name, strlen(name), GLOB_EXACT_CASE);
            marks[node] |= is_member ? mark : 0;
            matches |= is_member;
        }
        if (!matches)
            refuse_node(call, STATUS_BAD_REQUEST, glob);
    }
    free(globs);
    return matches;
}

static bool groups_are_apart(const struct api_request *call, const struct partition *partition)
{
    uint8_t marks[BOARD_NODES + 1] = {0};
    if (!mark_group(call, partition->groups[0], 1, marks) ||
        !mark_group(call, partition->groups[1], 2, marks))
        return false;
    const uint8_t *both = memchr(marks, 1 | 2, sizeof marks);
    char name[NODE_NAME_BYTES];
    return !both ||
           reply_error(call->request, STATUS_BAD_REQUEST, "%s is in both groups",
                       nodes_name(call->daemon->memory.board, (uint16_t)(both - marks), name));
}

void route_partition(struct api_request *call)
{
    struct partition partition = {0};
    int is_one_way = false;
    if (!api_request_members(call, "groups one_way for "))
        return;
    if (json_unpack(call->body, "{s[ss!] s?b s?s}", "groups", &partition.groups[0],
                    &partition.groups[1], "one_way", &is_one_way, "for", &partition.duration)) {
        reply_error(call->request, STATUS_BAD_REQUEST,
                    "give two groups, as in {\"groups\": [\"a\", \"b,c\"], \"one_way\": false, "
                    "\"for\": \"10s\"}");
        return;
    }
    partition.is_one_way = is_one_way;
    if (!groups_are_apart(call, &partition))
        return;
    struct rules_error error;
    json_t *ids = NULL;
    if (!partition.duration ||
        rules_parse_duration("for", partition.duration, &(uint64_t){0}, &error))
        ids = partitions_add(&call->daemon->book, &partition, &error);
    if (ids)
        reply_json(call->request, STATUS_OK, json_pack("{so}", "rules", ids));
    else
        reply_bad_rule(call->request, &error);
}

void route_heal(struct api_request *call)
{
    reply_json(call->request, STATUS_OK,
               json_pack("{so}", "rules", partitions_heal(&call->daemon->book, NULL)));
}
