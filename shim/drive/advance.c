#include "shim/drive/advance.h"

#include "shim/conn/line.h"
#include "shim/conn/slot.h"
#include "shim/io/audit.h"
#include "shim/io/deafness.h"
#include "shim/io/input.h"
#include "shim/io/lookahead.h"
#include "shim/io/output.h"
#include "shim/wait/readiness.h"

uint64_t link_advance(struct link *link)
{
    if (link->failure.broken && link->conn->plan.scope.units)
        flow_let_go(&link->flow, NULL);
    const struct stream *input = link_input(link);
    uint64_t ready_bytes = input->queue.ready_bytes;
    bool was_shaped = flow_is_shaped(&link->flow, link->out);
    line_take_turn(link);
    uint64_t next_ns = flow_advance(&link->flow);
    if (link->input.borrowed_bytes && flow_is_cut_off(&link->flow, link->in))
        input_reconcile(link);
    if (input->queue.ready_bytes > ready_bytes)
        readiness_note(link, READ_EVENTS);
    next_ns = least(next_ns, output_advance(link, was_shaped));
    next_ns = least(next_ns, deafness_advance(link));
    if (link->line.counted_bytes && line_is_through(link))
        audit_output(link);
    return least(next_ns, line_account(link));
}

void link_finish(struct link *link)
{
    output_note_close(link);
    if (link->conn->state != CONN_OPEN)
        return;
    lookahead_advance(link);
    link_advance(link);
    audit_close(link);
    output_set_aborts(link, input_has_unread(link));
    /* A server that has forked for the connection closes its own copy, and that is no FIN. */
    bool handed_on = conn_may_be_shared(link->conn) && !slot_has_traffic(link->conn) &&
                     !flow_held_bytes(&link->flow, link->out);
    if (flow_sender(&link->flow, link->out) == SENDER_OPEN && !handed_on)
        flow_offer_end(&link->flow, link->out);
    link_advance(link);
}
