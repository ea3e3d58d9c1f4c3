#include "shim/drive/handover.h"

#include "shim/attach/errand.h"
#include "shim/conn/ends.h"
#include "shim/conn/slot.h"
#include "shim/drive/lifecycle.h"
#include "shim/wait/epoll_entry.h"
#include "shim/wait/sleepers.h"

static const char unreachable[] =
    "the process cannot hand the connection to the relay, as from another namespace or a sandbox, "
    "so it stays closed; use --relay";

static void replace_descriptors(struct conn *conn, int stand_in)
{
    epoll_entries_move(conn, EPOLL_CTL_DEL);
    for (int fd = conn->descriptors == 1 ? conn->fd : 0, left = conn->descriptors;
         left && fd < table_end(); fd++)
        if (table_get(fd, ENTRY_CONN) == conn) {
            REAL(dup3)(stand_in, fd, REAL(fcntl64)(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
            left--;
        }
    epoll_entries_move(conn, EPOLL_CTL_ADD);
    sleepers_wake(conn, ~0U);
}

static bool hand_over(struct conn *conn)
{
    struct scope *scope = &conn->plan.scope;
    struct desk_request request = {.errand = ERRAND_HAND_OVER,
                                   .fd = conn->fd,
                                   .slot_index = conn->slot_index,
                                   .id = scope->id};
    if (!slot_is_real(conn) || !attachment_is_mine())
        return false;
    struct errand_call call = errand_begin(attachment_desk(), request, conn->fd);
    bool is_done = errand_end(call, call.answer >= 0);
    if (is_done) {
        struct endpoints ends = scope->ends;
        conn->state = CONN_UNCONNECTED; /* the connection has not ended */
        conn_disconnect(conn);
        replace_descriptors(conn, call.answer);
        ends_keep(conn, &ends);
    }
    if (call.answer >= 0)
        REAL(close)(call.answer);
    return is_done;
}

void handover_decide(struct conn *conn, enum direction direction, struct text bytes)
{
    const struct plan *plan = &conn->plan;
    const struct ruleset *set = plan->scope.snapshot->set;
    enum opener opener = opener_of(direction, bytes);
    bool is_client = conn->out == UP;
    bool leads_to_tls = opener_leads_to_tls(opener, plan->scope.ends.side);
    conn_decide(conn);
    if (!set->opens_tls || plan->obstacle || slot_has_traffic(conn) ||
        (conn->link &&
         (flow_is_cut_off(&conn->link->flow, UP) || flow_is_cut_off(&conn->link->flow, DOWN))) ||
        !(opener_is_multiplexed(opener) || (leads_to_tls && (is_client || set->has_certificate))))
        return;
    if (leads_to_tls && is_client && attachment_desk()->number != errand_first_desk.number)
        plan_foresee_veil(&conn->plan, REASON_EARLIER_PROCESS);
    else if (!hand_over(conn))
        plan_foresee_veil(&conn->plan, unreachable);
}

void handover_look(struct conn *conn)
{
    char first[OPENER_BYTES];
    ssize_t size = from_libc(REAL(recv)(conn->fd, first, sizeof first, MSG_PEEK | MSG_DONTWAIT));
    if (size == -EAGAIN)
        return;
    if (kernel_ends_connection(size))
        link_keep_error(conn, (int)-size);
    handover_decide(conn, conn->in, (struct text){first, size > 0 ? (size_t)size : 0});
}
