/* POST /v1/cut: resets the open connections that match keys select. */
#include "control/daemon/board_reader.h"
#include "control/daemon/parts.h"
#include "control/daemon/render.h"
#include "control/daemon/routes.h"
#include "control/util/memory.h"
#include "core/shared/nodes.h"

#include <stdlib.h>
#include <string.h>

struct selection {
    struct daemon *daemon;
    struct evhttp_request *request;
    json_t *rule; /* the match keys, as a rule that does nothing */
    struct compiled_rule *compiled;
    struct rules_error error;
};

static bool selects(struct snapshot *snapshot, struct connection_copy *connection)
{
    struct identity identity;
    board_reader_process(snapshot->board, connection->process_index, &identity);
    if (snapshot->set->rules->match.peer_nodes.count)
        connection->ends.peer_node =
            nodes_find_peer(snapshot->board, identity.network, &connection->ends);
    bool is_unix = connection->ends.is_unix;
    struct scope scope = {&identity, snapshot, .ends = connection->ends,
                          .unix_path = is_unix ? connection->name : NULL,
                          .server_name = is_unix ? NULL : connection->name};
    return scope_matches(&scope, snapshot->set, &snapshot->set->rules->match);
}

static void cut_selected(struct selection *selection)
{
    struct board *board = selection->daemon->memory.board;
    struct snapshot snapshot = {
        .board = board, .set = must(rules_link(&selection->compiled, 1, &selection->error))};
    json_t *ids = must(json_array());
    struct connection_copy connection;
    daemon_live_processes(selection->daemon);
    for (uint32_t i = 0, slots = board_reader_connection_slots(board); i < slots; i++)
        if (board_reader_connection(board, i, &connection) && selects(&snapshot, &connection) &&
            !(board_add_cuts(BOARD_SLOT(board, i), connection.id, CUTS_REQUESTED) &
              (CUTS_REQUESTED | CUTS_RESET)))
            json_array_append_new(ids, render_count(connection.id));
    free(snapshot.set);
    rulebook_publish(&selection->daemon->book);
    if (rules_compiled_warning(selection->compiled))
        reply_warning(selection->request, rules_compiled_warning(selection->compiled));
    reply_json(selection->request, STATUS_OK,
               json_pack("{so so}", "cut", render_count(json_array_size(ids)), "connections", ids));
}

static void compile(void *context)
{
    struct selection *selection = context;
    selection->compiled = rules_compile(selection->rule, &selection->error);
}

static void finish(void *context, bool abandoned)
{
    struct selection *selection = context;
    if (abandoned)
        reply_error(selection->request, STATUS_TOO_MANY, REASON_JOBS, JOBS_MAX);
    else if (!selection->compiled)
        reply_bad_rule(selection->request, &selection->error);
    else
        cut_selected(selection);
    rules_compiled_free(selection->compiled);
    json_decref(selection->rule);
    free(selection);
}

/* The first key that an open connection cannot be asked about, or NULL. */
static const char *stray_key(json_t *rule)
{
    const char *name;
    const json_t *value;
    json_object_foreach (rule, name, value) {
        const struct rules_key *key = rules_key_find(name);
        if (key && (key->group != GROUP_MATCH || key->unit != UNIT_CONNECTION ||
                    key->member.offset == offsetof(struct rule, match.per_message)))
            return name;
    }
    return NULL;
}

/* A new reference, or NULL. */
static json_t *read_rule(json_t *body, struct rules_error *error)
{
    const char *words = json_string_value(json_object_get(body, "words"));
    json_t *keys = words && json_object_size(body) == 1 ? rules_match_from_words(words, error)
                                                        : json_copy(body);
    json_t *rule = NULL;
    if (keys && stray_key(keys)) {
        (void)snprintf(
            error->text, sizeof error->text,
            "%.32s does not select a connection; use side, port, peer, unix, process, node, "
            "peer_node or sni",
            stray_key(keys));
    } else if (keys) {
        json_object_set_new(keys, "pass", json_true());
        rule = rules_canonical_rule("of cut", keys, error);
    }
    json_decref(keys);
    return rule;
}

void route_cut(struct api_request *call)
{
    const char *words = json_string_value(json_object_get(call->body, "words"));
    if (!json_object_size(call->body) || (words && !words[strspn(words, " \t\n")])) {
        reply_error(call->request, STATUS_BAD_REQUEST,
                    "give an object of match keys; {\"side\": \"any\"} selects all of TCP");
        return;
    }
    struct selection *selection = allocate(1, sizeof *selection);
    *selection = (struct selection){.daemon = call->daemon, .request = call->request};
    selection->rule = read_rule(call->body, &selection->error);
    if (!json_object_get(selection->rule, "peer")) {
        if (selection->rule)
            compile(selection);
        finish(selection, false);
    } else if (!jobs_start(call->daemon->jobs, compile, finish, selection)) {
        finish(selection, true);
    }
}
