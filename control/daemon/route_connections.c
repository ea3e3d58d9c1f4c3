/* The routes of the open connections: their list, and the reset of one. */
#include "control/daemon/render.h"
#include "control/daemon/routes.h"
#include "control/daemon/search.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/text.h"
#include "core/shared/nodes.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_DEFAULT 100
#define PAGE_MAX 10000
#define IDS_MAX 100

struct filter {
    bool faulted_only;
    const char *search;
    size_t id_count; /* 0 for any id */
    uint64_t ids[IDS_MAX];
};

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

static const char *name_peer_node(struct board *board, const struct identity *process,
                                  const struct endpoints *ends, char name[NODE_NAME_BYTES])
{
    return nodes_name(board, nodes_find_peer(board, process->network, ends), name);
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
    name_peer_node(book->memory->board, &process, &connection->ends, peer);
    json_object_set_new(object, "node", render_name(process.node_name));
    json_object_set_new(object, "peer_node", render_name(peer));
    return object;
}

/* JSON for each of 100,000 connections would keep the loop too long, so this writes plain text. */
static bool is_found(const struct rulebook *book, const struct connection_copy *connection,
                     const char *search)
{
    struct identity process;
    board_reader_process(book->memory->board, connection->process_index, &process);
    struct ends_text ends = render_ends_text(&connection->ends);
    char id[sizeof "#18446744073709551615"];
    char pid[sizeof "-2147483648"];
    char peer_node[NODE_NAME_BYTES];
    (void)snprintf(id, sizeof id, "#%" PRIu64, connection->id);
    (void)snprintf(pid, sizeof pid, "%d", process.pid);
    name_peer_node(book->memory->board, &process, &connection->ends, peer_node);
    const char *texts[] = {[STACK_MAX] = id, pid,        process.name,    process.node_name,
                           peer_node,        ends.side,  ends.engine,     ends.protocol,
                           ends.peer,        ends.local, connection->name};
    for (unsigned i = 0; i < connection->active_count; i++)
        texts[i] = rule_of(book, connection->active[i]);
    return search_finds(search, texts, sizeof texts / sizeof *texts);
}

static bool passes(const struct rulebook *book, const struct connection_copy *connection,
                   const struct filter *filter)
{
    bool is_listed = !filter->id_count;
    for (size_t i = 0; i < filter->id_count; i++)
        is_listed |= filter->ids[i] == connection->id;
    return is_listed && !connection->is_reset &&
           (!filter->faulted_only || is_faulted(book, connection)) &&
           (!*filter->search || is_found(book, connection, filter->search));
}

static int compare_ids(const void *one, const void *other)
{
    uint64_t first = ((const struct connection_copy *)one)->id;
    uint64_t second = ((const struct connection_copy *)other)->id;
    return (first > second) - (first < second);
}

/* The open connections, oldest first, for free(). */
static struct connection_copy *collect(const struct rulebook *book, const struct filter *filter,
                                       size_t *count)
{
    struct board *board = book->memory->board;
    uint32_t slots = board_reader_connection_slots(board);
    struct connection_copy *connections = allocate(slots, sizeof *connections);
    *count = 0;
    for (uint32_t i = 0; i < slots; i++)
        if (board_reader_connection(board, i, &connections[*count]) &&
            passes(book, &connections[*count], filter))
            ++*count;
    qsort(connections, *count, sizeof *connections, compare_ids);
    return connections;
}

static bool read_ids(const struct api_request *call, struct filter *filter)
{
    const char *list = evhttp_find_header(&call->query, "ids");
    char *copy = list ? must(strdup(list)) : NULL;
    bool is_good = true;
    for (char *rest = copy; is_good && rest;)
        is_good = filter->id_count < IDS_MAX &&
                  text_to_number(strsep(&rest, ","), &filter->ids[filter->id_count++]);
    free(copy);
    return is_good || reply_error(call->request, STATUS_BAD_REQUEST,
                                  "ids takes 1 to %d numbers, joined by commas", IDS_MAX);
}

static bool read_filter(const struct api_request *call, struct filter *filter)
{
    filter->search = evhttp_find_header(&call->query, "search") ?: "";
    if (strlen(filter->search) > SEARCH_MAX_BYTES)
        return reply_error(call->request, STATUS_BAD_REQUEST, "search takes at most %d bytes",
                           SEARCH_MAX_BYTES);
    return api_request_choice(call, "faulted", "no", "yes", &filter->faulted_only) &&
           read_ids(call, filter);
}

void route_list_connections(struct api_request *call)
{
    unsigned limit = PAGE_DEFAULT;
    unsigned offset = 0;
    bool newest_first = false;
    struct filter filter = {0};
    if (!api_request_number(call, "limit", 1, PAGE_MAX, &limit) ||
        !api_request_number(call, "offset", 0, INT_MAX, &offset) ||
        !api_request_choice(call, "order", "oldest", "newest", &newest_first) ||
        !read_filter(call, &filter))
        return;

    const struct rulebook *book = &call->daemon->book;
    size_t count = 0;
    daemon_live_processes(call->daemon);
    struct connection_copy *connections = collect(book, &filter, &count);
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
