#include "shim/intake.h"

#include "shim/pool.h"

#define BORROW_MAX_BYTES 16384
#define READER_POLL_NS NS_PER_MS
#define READER_PATIENCE_NS (250 * NS_PER_MS)

static bool is_claimed(const struct link *link)
{
    return link->read_spawns == atomic_load(&session.spawns) + 1;
}

void intake_claim(struct link *link)
{
    if (is_claimed(link))
        return;
    link->read_spawns = atomic_load(&session.spawns) + 1;
    if (link->borrowed_bytes && conn_may_be_shared(link->conn) && !link->flow.cut &&
        (uint32_t)kernel_count(link->conn->fd, FIONREAD) < link->borrowed_bytes)
        intake_disown(link); /* another process has read them */
}

void intake_disown(struct link *link)
{
    struct queue *queue = &link_input(link)->queue;
    queue_truncate(queue, &session.host, queue->bytes - least(queue->bytes, link->borrowed_bytes));
    link->borrowed_bytes = 0;
}

/* Never waits. Returns the size, 0 at the end, or -1 if there is nothing to be had. */
static ssize_t receive(struct link *link, void *buffer, size_t size, int flags)
{
    struct iovec part = {buffer, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    ssize_t got = REAL(recvmsg)(link->conn->fd, &message, flags | MSG_DONTWAIT);
    if (got < 0 && errno != EAGAIN)
        link_break(link, errno);
    if (got > 0 && (message.msg_flags & MSG_CTRUNC) && link->conn->family == AF_UNIX &&
        (flags & MSG_PEEK)) {
        conn_obstruct(link->conn, "the connection carries descriptors or credentials");
        return -1;
    }
    return got;
}

/* Drops up to `size` bytes. Returns whether the stream ended first. */
static bool drop(struct link *link, uint64_t size)
{
    char *scratch = size ? pool_take(POOL_BLOCK_BYTES) : NULL;
    ssize_t got = 1;
    while (scratch && size && (got = receive(link, scratch, least(size, POOL_BLOCK_BYTES), 0)) > 0)
        size -= (uint64_t)got;
    pool_give(scratch, POOL_BLOCK_BYTES);
    link->kernel_ready_stale = true;
    return got == 0;
}

static void repay_all_but(struct link *link, uint64_t kept_bytes)
{
    if (link->borrowed_bytes <= kept_bytes)
        return;
    drop(link, link->borrowed_bytes - kept_bytes);
    link->borrowed_bytes = (uint32_t)kept_bytes;
}

void intake_repay(struct link *link)
{
    repay_all_but(link, link_input(link)->queue.bytes);
}

static void offer(struct link *link, const char *data, size_t size)
{
    conn_count_received(link->conn, (ssize_t)size);
    flow_offer(&link->flow, link->in, data, size);
}

bool intake_fetch(struct link *link, size_t size)
{
    repay_all_but(link, 0);
    size = least(size, POOL_BLOCK_BYTES);
    char *scratch = pool_take(size);
    if (!scratch) {
        conn_obstruct(link->conn, "out of memory");
        return false;
    }
    /* A read with no room for ancillary data would destroy it. */
    ssize_t got = link->conn->family == AF_UNIX ? receive(link, scratch, size, MSG_PEEK) : 1;
    if (got > 0)
        got = receive(link, scratch, link->conn->family == AF_UNIX ? (size_t)got : size, 0);
    if (got > 0)
        offer(link, scratch, (size_t)got);
    else if (got == 0)
        flow_offer_end(&link->flow, link->in);
    pool_give(scratch, size);
    link->kernel_ready_stale = true;
    return got == (ssize_t)size;
}

/* Returns whether there is more than can be borrowed. */
static bool borrow(struct link *link, bool ended)
{
    char *scratch = pool_take(BORROW_MAX_BYTES);
    ssize_t got = scratch ? receive(link, scratch, BORROW_MAX_BYTES, MSG_PEEK) : -1;
    if (got >= 0 && (size_t)got < link->borrowed_bytes)
        intake_disown(link);
    if (got > (ssize_t)link->borrowed_bytes) {
        offer(link, scratch + link->borrowed_bytes, (size_t)got - link->borrowed_bytes);
        link->borrowed_bytes = (uint32_t)got;
    }
    pool_give(scratch, BORROW_MAX_BYTES);
    /* A peek stops short at ancillary data. */
    if (got >= 0 && ended && kernel_count(link->conn->fd, FIONREAD) == got)
        flow_offer_end(&link->flow, link->in);
    return got == BORROW_MAX_BYTES;
}

/* A thread that entered the kernel before the gate closed gets the next bytes, and brings them. If
 * they stay there, it was cancelled or has jumped out of a signal handler. */
static bool reader_is_in_kernel(struct link *link)
{
    if (!link->reader_seen_ns)
        link->reader_seen_ns = link_now_ns(link);
    if (link_now_ns(link) > link->reader_seen_ns + READER_PATIENCE_NS)
        atomic_store(&link->conn->reading, false);
    if (atomic_load(&link->conn->reading))
        return link->kernel_ready_stale = true;
    link->reader_seen_ns = 0;
    return false;
}

static bool is_unwanted(struct link *link)
{
    if (link->flow.cut == CUT_RESET && link->conn->family != AF_UNIX)
        return false;
    return link->flow.senders[link->in] == SENDER_IGNORED ||
           (!link->conn->descriptors && !conn_may_be_shared(link->conn));
}

static bool is_awaited(const struct link *link)
{
    return is_claimed(link) || link->conn->watches || link->conn->sleepers || link->conn->waiters;
}

static uint64_t take_in(struct link *link, unsigned ready)
{
    if (reader_is_in_kernel(link))
        return link_now_ns(link) + READER_POLL_NS;
    /* What the HTTP layer gives out cannot be matched with what is in the kernel. */
    if (!link->flow.http && link->borrowed_bytes < BORROW_MAX_BYTES && link_room(link, link->in) &&
        !borrow(link, ready & POLLRDHUP))
        return NEVER;
    for (size_t taken = 0; taken < SETTLE_BUDGET_BYTES; taken += POOL_BLOCK_BYTES) {
        uint64_t room = link_room(link, link->in);
        if (!room || !is_awaited(link) || !link_is_gated(link) ||
            link->flow.senders[link->in] != SENDER_OPEN)
            return NEVER;
        /* The end of the stream may have come with the last bytes, and has no event of its own. */
        if (!intake_fetch(link, room) && !(ready & POLLRDHUP))
            return NEVER;
    }
    return link_now_ns(link);
}

uint64_t intake_advance(struct link *link)
{
    bool unwanted = is_unwanted(link);
    if (link->broken || !(unwanted || link->is_virtual || link->host_closed || link_is_gated(link)))
        return NEVER;
    unsigned ready = link_kernel_ready(link);
    if (link->flow.senders[link->in] != SENDER_DONE && (ready & POLLIN)) {
        if (unwanted) {
            link->borrowed_bytes = 0;
            if (drop(link, SETTLE_BUDGET_BYTES))
                flow_offer_end(&link->flow, link->in);
            else if (link_kernel_ready(link) & POLLIN)
                return link_now_ns(link);
        } else if (ready & POLLPRI) {
            conn_obstruct(link->conn, "the connection carries urgent data");
        } else if (link_is_gated(link) && link->flow.senders[link->in] == SENDER_OPEN &&
                   link->conn->descriptors && !(ready & POLLERR)) {
            return take_in(link, ready);
        }
    }
    if ((ready & POLLERR) && (ready & POLLHUP))
        link_break(link, 0);
    return NEVER;
}

void intake_discard(struct link *link)
{
    bool withheld = link->is_virtual || !link->conn->descriptors;
    if (withheld && link->conn->state == CONN_OPEN && !conn_may_be_shared(link->conn))
        drop(link, (uint64_t)kernel_count(link->conn->fd, FIONREAD));
    link->borrowed_bytes = 0;
}
