/* The routes of --clock. */
#include "control/daemon/clocks.h"
#include "control/daemon/routes.h"
#include "control/rules/quantity.h"
#include "control/util/iso_time.h"
#include "core/shared/nodes.h"

#include <stdlib.h>

/* In the order of enum clock_action. */
static const char *const actions[] = {"freeze", "resume", "advance", "skew", "set", "reset", NULL};

static bool has_clock(const struct api_request *call)
{
    return call->daemon->has_clock ||
           reply_error(call->request, STATUS_CONFLICT,
                       "the daemon controls no clock, since it was started without --clock");
}

void route_read_clock(struct api_request *call)
{
    if (has_clock(call))
        reply_json(call->request, STATUS_OK, clocks_json(call->daemon->memory.board));
}

static bool read_time(const struct api_request *call, const char *text, int64_t *us)
{
    bool has_zone = false;
    if (!iso_time_read(text, us, &has_zone))
        return reply_error(
            call->request, STATUS_BAD_REQUEST,
            "set takes a time in ISO 8601, such as 2030-01-31T12:00:00Z, not '%.64s'", text);
    if (!has_zone)
        reply_warning(call->request, "the time has no zone, such as Z or +01:00, so it is in UTC");
    return true;
}

static bool read_value(const struct api_request *call, enum clock_action action, const char *text,
                       int64_t *us)
{
    bool takes_value = action == CLOCK_ADVANCE || action == CLOCK_SKEW || action == CLOCK_SET;
    if (takes_value != (text != NULL))
        return reply_error(call->request, STATUS_BAD_REQUEST, "%s takes %s", actions[action],
                           !takes_value          ? "no value"
                           : action == CLOCK_SET ? "a time, such as 2030-01-31T12:00:00Z"
                                                 : "a duration, such as 90s or 2h");
    if (!text || action == CLOCK_SET)
        return !text || read_time(call, text, us);
    bool is_behind = *text == '-';
    uint64_t ns = 0;
    const char *problem = is_behind && action == CLOCK_ADVANCE
                              ? "must not be negative; skew or set turns a clock back"
                              : quantity_read(MEASURE_DURATION, text + is_behind, &ns);
    *us = (int64_t)(ns / 1000) * (is_behind ? -1 : 1);
    return !problem || reply_error(call->request, STATUS_BAD_REQUEST, "%s %.64s: %s",
                                   actions[action], text, problem);
}

static bool read_node(const struct api_request *call, const char *name, uint16_t *node)
{
    struct board *board = call->daemon->memory.board;
    if (!name)
        return true;
    if (!nodes_name_is_valid(name))
        return reply_error(call->request, STATUS_BAD_REQUEST,
                           "a node's name is " NODE_NAME_TERMS ", not '%.64s'", name);
    *node = nodes_enrol(board, name);
    if (*node && !atomic_load(&board->nodes.has_run[*node]))
        reply_warning(call->request,
                      "no node has that name yet; one that starts will have this clock");
    return *node || reply_error(call->request, STATUS_CONFLICT, NOTICE_TOO_MANY_NODES);
}

void route_change_clock(struct api_request *call)
{
    struct board *board = call->daemon->memory.board;
    const char *value = NULL;
    const char *name = NULL;
    unsigned action = 0;
    int64_t us = 0;
    uint16_t node = 0;
    if (!has_clock(call) || !api_request_members(call, "action value node ") ||
        !api_request_pick(call, "action", actions, &action) ||
        !api_request_text(call, "value", &value) || !api_request_text(call, "node", &name) ||
        !read_value(call, action, value, &us) || !read_node(call, name, &node))
        return;
    if (!clocks_change(board, node, action, us)) {
        reply_error(call->request, STATUS_BAD_REQUEST,
                    "a clock must stay in the years 1970 to 2261");
        return;
    }
    daemon_review_clocks(call->daemon, call->request);
    route_read_clock(call);
}

void daemon_review_clocks(struct daemon *daemon, struct evhttp_request *request)
{
    struct board *board = daemon->memory.board;
    for (uint32_t i = 0; daemon->has_clock && i < board_reader_process_slots(board); i++) {
        int32_t pid = atomic_load(&board->processes[i].pid);
        bool is_new = daemon->clock_reviews[i] != pid;
        if ((!is_new && !request) || !clocks_are_changed(board, i))
            continue;
        daemon->clock_reviews[i] = pid;
        char *text = clocks_explain_unmoved(board, i);
        if (text && is_new)
            feed_post_notice(&daemon->feed, text);
        if (text && request)
            reply_warning(request, text);
        free(text);
    }
}
