/* The commands on nodes and their clocks. */
#include "control/cli/commands.h"
#include "control/util/tree.h"

#include "control/cli/client.h"
#include "control/cli/output.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Takes over `answer`. */
static int conclude(const struct client *client, json_t *answer,
                    void (*print)(const json_t *answer))
{
    if (client->json)
        output_json(answer);
    else if (print)
        print(answer);
    json_decref(answer);
    return EXIT_SUCCESS;
}

/* A new reference. Exits if the operands could not be put in it. */
static json_t *request_body(json_t *body)
{
    if (!body)
        exit(usage_error("an argument is not UTF-8"));
    return body;
}

static json_t *node_row(const json_t *node)
{
    json_t *ports = NULL;
    for (size_t i = 0; i < json_array_size(json_object_get(node, "ports")); i++)
        ports = output_extend(ports, json_sprintf("%lld", json_integer_value(json_array_get(
                                                              json_object_get(node, "ports"), i))));
    const json_t *processes = json_object_get(node, "processes");
    return json_pack(
        "[O? o o? o?]", json_object_get(node, "name"),
        json_sprintf("%s%s", tree_text(node, "state"),
                     json_is_true(json_object_get(node, "disconnected")) ? ", disconnected" : ""),
        ports, output_processes(processes));
}

static void print_nodes(const json_t *answer)
{
    const json_t *nodes = json_object_get(answer, "nodes");
    if (!json_array_size(nodes)) {
        message("no nodes; --name and --service start them");
        return;
    }
    json_t *rows = json_pack("[[ssss]]", "NODE", "STATE", "PORTS", "PROCESSES");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        json_array_append_new(rows, node_row(json_array_get(nodes, i)));
    output_table(rows);
}

int nodes_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {
        client_json_option(&client), CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "nodes",
        .description =
            "Lists the names that --name and --service have given, with each one's state,\n"
            "listening ports and processes.\n",
        .examples = "snag nodes\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    return conclude(&client, client_call(&client, "GET", "/v1/nodes", NULL), print_nodes);
}

int service_command(int argc, char **argv)
{
    struct client client = {.is_patient = true};
    const struct option_spec options[] = {
        client_json_option(&client), CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "service",
        .operands = "NAME ACTION",
        .description =
            "Acts on a --service or a named run, and returns when that is done. ACTION is pause,\n"
            "resume, stop, kill, start, restart, disconnect or reconnect. After start and "
            "restart,\n"
            "the node is ready. disconnect partitions it from everything.\n",
        .examples = "snag service db pause\n"
                    "snag service db restart\n",
        .min_operands = 2,
        .max_operands = 2,
        .options = options,
    };
    char **operands = options_parse(&syntax, argc, argv);
    if (!*operands[0])
        return usage_error("a node's name cannot be empty");
    char *route = client_route("/v1/services/", operands[0]);
    json_t *node =
        client_call(&client, "POST", route, request_body(json_pack("{ss}", "action", operands[1])));
    free(route);
    if (strcmp(operands[1], "disconnect") == 0)
        client_warn_if_off(&client);
    return conclude(&client, node, NULL);
}

int partition_command(int argc, char **argv)
{
    struct client client = {0};
    bool is_one_way = false;
    const char *duration = NULL;
    const struct option_spec options[] = {
        {"one-way", NULL, "hold only the bytes from the first group to the second",
         .flag = &is_one_way},
        {"for", "DURATION", "heal by itself after this long", .value = &duration},
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "partition",
        .operands = "NODES NODES",
        .description =
            "Adds two rules under which the open connections between two groups of nodes go\n"
            "dead, and new ones time out. A group is names or globs, with commas.\n",
        .examples = "snag partition a b,c\n"
                    "snag partition leader 'follower-*' --one-way --for 10s\n",
        .min_operands = 2,
        .max_operands = 2,
        .options = options,
    };
    char **groups = options_parse(&syntax, argc, argv);
    json_t *answer =
        client_call(&client, "POST", "/v1/partitions",
                    request_body(json_pack("{s[ss] sb ss*}", "groups", groups[0], groups[1],
                                           "one_way", is_one_way, "for", duration)));
    client_warn_if_off(&client);
    return conclude(&client, answer, NULL);
}

int heal_command(int argc, char **argv)
{
    struct client client = {0};
    const struct option_spec options[] = {
        client_json_option(&client), CLIENT_OPTIONS(&client), {0}};
    const struct syntax syntax = {
        .name = "heal",
        .description =
            "Removes the rules of 'snag partition' and of 'snag service NAME disconnect', and\n"
            "no other.\n",
        .examples = "snag heal\n",
        .options = options,
    };
    options_parse(&syntax, argc, argv);
    return conclude(&client, client_call(&client, "DELETE", "/v1/partitions", NULL), NULL);
}

static void print_clocks(const json_t *answer)
{
    json_t *rows = json_pack("[[ssss]]", "NODE", "TIME", "OFFSET", "STATE");
    size_t index = 0;
    const json_t *clock = NULL;
    json_array_foreach (json_object_get(answer, "clocks"), index, clock)
        json_array_append_new(
            rows,
            json_pack("[s O? o s]", json_string_value(json_object_get(clock, "node")) ?: "(all)",
                      json_object_get(clock, "time"),
                      json_sprintf("%+.3fs", json_number_value(json_object_get(clock, "offset_s"))),
                      json_is_true(json_object_get(clock, "frozen")) ? "frozen" : "running"));
    output_table(rows);
}

/* The clock that a node has, as the only one. */
static void keep_clock_of(json_t *answer, const char *node)
{
    json_t *clocks = json_object_get(answer, "clocks");
    for (size_t i = json_array_size(clocks); i > 1; i--)
        if (strcmp(json_string_value(json_object_get(json_array_get(clocks, i - 1), "node")) ?: "",
                   node) != 0)
            json_array_remove(clocks, i - 1);
    if (json_array_size(clocks) > 1)
        json_array_remove(clocks, 0);
}

int clock_command(int argc, char **argv)
{
    struct client client = {0};
    const char *node = NULL;
    const struct option_spec options[] = {
        {"node", "N", "the clock of this node alone", .value = &node},
        client_json_option(&client),
        CLIENT_OPTIONS(&client),
        {0},
    };
    const struct syntax syntax = {
        .name = "clock",
        .operands = "[ACTION [VALUE]]",
        .description =
            "Shows or changes the wall clock of programs under a daemon with --clock. ACTION is\n"
            "freeze, resume, advance DURATION, skew DURATION, set TIME or reset. advance adds to "
            "the\n"
            "offset, and skew sets it and may be negative. TIME is in ISO 8601.\n",
        .examples = "snag clock advance 2h\n"
                    "snag clock --node b skew -5m\n"
                    "snag clock set 2030-01-31T12:00:00Z\n",
        .max_operands = 2,
        .options = options,
    };
    /* A negative duration is no option. */
    const char *negative = NULL;
    for (int i = 1; i < argc && !negative; i++)
        if (argv[i][0] == '-' && (isdigit((unsigned char)argv[i][1]) || argv[i][1] == '.'))
            negative = argv[i]++;
    char **words = options_parse(&syntax, argc, argv);
    const char *value = !words[0]                              ? NULL
                        : negative && words[1] == negative + 1 ? negative
                                                               : words[1];
    json_t *answer = !words[0]
                         ? client_call(&client, "GET", "/v1/clock", NULL)
                         : client_call(&client, "POST", "/v1/clock",
                                       request_body(json_pack("{ss ss* ss*}", "action", words[0],
                                                              "value", value, "node", node)));
    if (node)
        keep_clock_of(answer, node);
    return conclude(&client, answer, words[0] ? NULL : print_clocks);
}
