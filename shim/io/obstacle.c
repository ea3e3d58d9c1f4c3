#include "shim/io/obstacle.h"

#include "shim/conn/slot.h"
#include "shim/io/failure.h"
#include "shim/io/input.h"

void obstacle_raise(struct conn *conn, const char *reason)
{
    plan_obstruct(&conn->plan, reason);
    slot_show_obstacle(conn);
    if (conn->link) {
        flow_follow_plan(&conn->link->flow);
        input_give_back(conn->link);
    }
}

void obstacle_complain(struct link *link, const char *reason)
{
    scope_report(&link->conn->plan.scope, EVENT_NOTICE, NULL, reason);
    obstacle_raise(link->conn, reason);
}

void obstacle_abandon(struct link *link, const char *reason)
{
    if (attachment.member)
        atomic_fetch_add(&attachment.identity.slot->lost_bytes,
                         flow_held_bytes(&link->flow, link->out));
    obstacle_complain(link, reason);
    failure_note(link, 0);
}

void obstacle_lack_pump(struct link *link)
{
    attachment_untracked("out of descriptors or threads: a connection passes untouched" USE_RELAY);
    obstacle_raise(link->conn, "out of descriptors or threads" USE_RELAY);
}
