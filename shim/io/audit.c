#include "shim/io/audit.h"

#include "shim/conn/slot.h"
#include "shim/io/obstacle.h"

#include <linux/sockios.h>
#include <linux/tcp.h> /* glibc's tcp_info lacks the byte counts */
#include <netinet/in.h>

/* The states of tcpi_state in which this end has sent its FIN, and has had the peer's. */
enum { FIN_WAIT1 = 4, FIN_WAIT2, TIME_WAIT, CLOSE, CLOSE_WAIT, LAST_ACK, LISTEN, CLOSING };
#define BOTH_ENDED (BIT(TIME_WAIT) | BIT(CLOSE) | BIT(LAST_ACK) | BIT(CLOSING))
#define OUTPUT_ENDED (BOTH_ENDED | BIT(FIN_WAIT1) | BIT(FIN_WAIT2))
#define INPUT_ENDED (BOTH_ENDED | BIT(CLOSE_WAIT))

#define TRIES 4

static bool ask(const struct link *link, struct tcp_info *info)
{
    *info = (struct tcp_info){0};
    return link->conn->family != AF_UNIX && slot_is_real(link->conn) &&
           !REAL(getsockopt)(link->conn->fd, IPPROTO_TCP, TCP_INFO, info,
                             &(socklen_t){sizeof *info});
}

/* By how much a count of the kernel's exceeds the slot's. */
static int64_t excess(const struct link *link, enum direction direction, uint64_t kernel_bytes)
{
    return (int64_t)(kernel_bytes - atomic_load(&conn_slot(link->conn)->bytes[direction]) -
                     link->audit.base[direction]);
}

/* What has been written and read in all. The kernel counts a SYN and a FIN as a byte each. False
 * if the counts do not hold still. */
static bool count_exactly(const struct link *link, uint64_t totals[DIRECTIONS])
{
    struct tcp_info before;
    struct tcp_info info;
    for (int i = 0; i < TRIES && ask(link, &before); i++) {
        uint64_t unacknowledged = (uint64_t)kernel_count(link->conn->fd, SIOCOUTQ);
        uint64_t unread = (uint64_t)kernel_count(link->conn->fd, FIONREAD);
        if (!ask(link, &info) || info.tcpi_bytes_acked != before.tcpi_bytes_acked ||
            info.tcpi_bytes_received != before.tcpi_bytes_received)
            continue;
        unsigned state = BIT(info.tcpi_state);
        totals[link->out] =
            info.tcpi_bytes_acked + unacknowledged - (link->out == UP) - !!(state & OUTPUT_ENDED);
        totals[link->in] = info.tcpi_bytes_received - unread - !!(state & INPUT_ENDED);
        return true;
    }
    return false;
}

void audit_begin(struct link *link)
{
    const struct connection_slot *slot = conn_slot(link->conn);
    bool is_new = !link->conn->plan.scope.is_shared && !atomic_load(&slot->is_established);
    const _Atomic uint64_t *counts = is_new ? slot->bytes_base : slot->bytes;
    uint64_t totals[DIRECTIONS] = {0};
    bool known = is_new || count_exactly(link, totals);
    for (int direction = 0; direction < DIRECTIONS; direction++)
        link->audit.base[direction] =
            known ? totals[direction] - atomic_load(&counts[direction]) : INT64_MAX / 2;
}

/* One call gives counts that can only be too high, and those usually settle it. */
static unsigned find_unseen(struct link *link, unsigned directions)
{
    struct tcp_info info;
    if (!directions || link->failure.broken || flow_whole_cut(&link->flow) ||
        link->conn->plan.obstacle || link->conn->state != CONN_OPEN || !ask(link, &info))
        return 0;
    uint64_t totals[DIRECTIONS];
    totals[link->out] = info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes;
    totals[link->in] = info.tcpi_bytes_received - !!(BIT(info.tcpi_state) & INPUT_ENDED);
    for (int pass = 0; pass < 2; pass++) {
        for (int direction = 0; direction < DIRECTIONS; direction++)
            if (excess(link, direction, totals[direction]) <= 0)
                directions &= ~BIT(direction);
        if (!directions || (!pass && !count_exactly(link, totals)))
            return 0;
    }
    return directions;
}

void audit_output(struct link *link)
{
    if (find_unseen(link, BIT(link->out)))
        obstacle_complain(link,
                          "bytes were written past the hooks (stdio, aio or a raw system call), "
                          "and may have been reordered with held ones" USE_RELAY);
}

void audit_close(struct link *link)
{
    const struct conn *conn = link->conn;
    /* Another holder, or a thread in a read, may be between its call and its count. */
    if (atomic_load(&conn_slot(conn)->holders) != attachment.member || atomic_load(&conn->reading))
        return;
    if (link->line.counted_bytes)
        audit_output(link);
    const struct plan *plan = &conn->plan;
    unsigned directions = 0;
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++)
        if (flow_is_shaped(&link->flow, direction) || flow_is_framed(&link->flow) || plan->reads)
            directions |= BIT(direction);
    if (find_unseen(link, directions))
        obstacle_raise(
            link->conn,
            "bytes passed the hooks unseen, through stdio, aio or a raw system call" USE_RELAY);
}
