/* The routes that show what hosts are doing: stats, history and events. */
#include "control/daemon/routes.h"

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
