/* The routes that show what hosts are doing: stats, history, events and connections. */
#include "control/daemon/render.h"
#include "control/daemon/routes.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/nodes.h"

#include <limits.h>
#include <stdlib.h>

#define PAGE_DEFAULT 100
#define PAGE_MAX 10000

void route_read_stats(struct api_request *call)
{
    reply_json(call->request, STATUS_OK, daemon_stats(call->daemon));
}

void route_reset_stats(struct api_request *call)
{
    stats_reset(&call->daemon->stats);
    reply_done(call->request);
}

void route_history(struct api_request *call)
{
    reply_json(call->request, STATUS_OK, stats_history(&call->daemon->stats));
}

void route_events(struct api_request *call)
{
    struct subscription subscription = {.follow = true};
    bool ticks = false;
    if (!api_request_number(call, "backlog", 0, SUBSCRIBERS_BACKLOG, &subscription.backlog) ||
        !api_request_choice(call, "per_type", "no", "yes", &subscription.backlog_per_type) ||
        !api_request_choice(call, "follow", "no", "yes", &subscription.follow) ||
        !api_request_choice(call, "ticks", "no", "yes", &ticks))
        return;
    daemon_drain_events(call->daemon);
    subscription.first_tick = ticks ? daemon_tick(call->daemon, json_null()) : NULL;
    subscribers_join(call->daemon->subscribers, call->request, &subscription);
    json_decref(subscription.first_tick);
}

/* The id of the rule that has the counter, or NULL if that rule has gone. */
static const char *rule_of(const struct rulebook *book, uint16_t counter)
{
    return book->tenants[counter].in_force ? book->tenants[counter].id : NULL;
}

static bool is_faulted(const struct rulebook *book, const struct connection_copy *connection)
{
    for (unsigned i = 0; i < connection->active_count; i++)
        if (rule_of(book, connection->active[i]))
            return true;
    return false;
}

static json_t *render_connection(const struct rulebook *book,
                                 const struct connection_copy *connection, uint64_t now_ns)
{
    struct identity process;
    board_reader_process(book->memory->board, connection->process_index, &process);
    json_t *rules = json_array();
    for (unsigned i = 0; i < connection->active_count; i++)
        if (rule_of(book, connection->active[i]))
            json_array_append_new(rules, json_string(rule_of(book, connection->active[i])));
    int64_t age_ms = counted_since(now_ns, connection->opened_ns) / (int64_t)NS_PER_MS;

    json_t *object = json_pack(
        "{so si so sn sn sn sn sn so so sf so}", "id", render_count(connection->id), "pid",
        process.pid, "process", render_text(process.name), "engine", "side", "peer", "local",
        "port", "unix", connection->ends.is_unix ? render_text(connection->name) : json_null(),
        "bytes", render_bytes(connection->bytes), "age_s", (double)age_ms / 1e3, "rules", rules);
    render_endpoints(object, &connection->ends);
    json_object_set_new(object, "sni",
                        render_name(connection->ends.is_unix ? "" : connection->name));
    char peer[NODE_NAME_BYTES];
    struct board *board = book->memory->board;
    nodes_name(board, nodes_find_peer(board, process.network, &connection->ends), peer);
    json_object_set_new(object, "node", render_name(process.node_name));
    json_object_set_new(object, "peer_node", render_name(peer));
    return object;
}

static int compare_ids(const void *one, const void *other)
{
    uint64_t first = ((const struct connection_copy *)one)->id;
    uint64_t second = ((const struct connection_copy *)other)->id;
    return (first > second) - (first < second);
}

/* The open connections, oldest first, for free(). */
static struct connection_copy *collect(const struct rulebook *book, bool faulted_only,
                                       size_t *count)
{
    struct board *board = book->memory->board;
    uint32_t slots = board_reader_connection_slots(board);
    struct connection_copy *connections = allocate(slots, sizeof *connections);
    *count = 0;
    for (uint32_t i = 0; i < slots; i++)
        if (board_reader_connection(board, i, &connections[*count]) &&
            (!faulted_only || is_faulted(book, &connections[*count])))
            ++*count;
    qsort(connections, *count, sizeof *connections, compare_ids);
    return connections;
}

void route_list_connections(struct api_request *call)
{
    unsigned limit = PAGE_DEFAULT;
    unsigned offset = 0;
    bool newest_first = false;
    bool faulted_only = false;
    if (!api_request_number(call, "limit", 1, PAGE_MAX, &limit) ||
        !api_request_number(call, "offset", 0, INT_MAX, &offset) ||
        !api_request_choice(call, "order", "oldest", "newest", &newest_first) ||
        !api_request_choice(call, "faulted", "no", "yes", &faulted_only))
        return;

    const struct rulebook *book = &call->daemon->book;
    size_t count = 0;
    daemon_live_processes(call->daemon);
    struct connection_copy *connections = collect(book, faulted_only, &count);
    uint64_t now_ns = clock_now_ns();
    json_t *page = json_array();
    for (size_t i = offset; i < least(count, (uint64_t)offset + limit); i++)
        json_array_append_new(
            page, render_connection(book, &connections[newest_first ? count - 1 - i : i], now_ns));
    free(connections);
    reply_json(call->request, STATUS_OK,
               json_pack("{so so so so}", "total", render_count(count), "offset",
                         render_count(offset), "limit", render_count(limit), "connections", page));
}

void route_cut_connection(struct api_request *call)
{
    struct board *board = call->daemon->memory.board;
    uint64_t id = 0;
    daemon_live_processes(call->daemon);
    if (!text_to_number(call->id, &id) || !board_reader_request_cut(board, id)) {
        reply_error(call->request, STATUS_NOT_FOUND, "no open connection '%.64s'", call->id);
        return;
    }
    rulebook_publish(&call->daemon->book);
    reply_done(call->request);
}
