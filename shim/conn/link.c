#include "shim/conn/link.h"

#include "shim/conn/line.h"
#include "shim/conn/slot.h"
#include "shim/runtime/pool.h"

_Atomic uint32_t link_count;

bool link_is_gated(struct link *link)
{
    const struct conn *conn = link->conn;
    if (conn->state != CONN_OPEN)
        return false;
    /* The kernel's low-water mark cannot count bytes that the shim has read and holds. */
    bool counts = link->options.low_water > 1 && flow_opaque(&link->flow, link->in) != NEVER;
    return slot_put_back_bytes(link->conn) ||
           (!link->failure.broken && (flow_is_shaped(&link->flow, link->in) || counts ||
                                      (link->in == UP && conn->plan.may_hold_up)));
}

uint64_t link_room(struct link *link, enum direction direction)
{
    if (direction == link->out && !line_has_room(link))
        return 0;
    /* An empty queue always has room, so that no connection waits for another. */
    if (flow_stream(&link->flow, direction)->queue.bytes &&
        pool_bytes_in_use() > link->conn->plan.scope.snapshot->set->queue_total_bytes)
        return 0;
    return flow_room(&link->flow, direction);
}
