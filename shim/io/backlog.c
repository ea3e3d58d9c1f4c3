#include "shim/io/backlog.h"

#include "shim/attach/mappings.h"
#include "shim/io/failure.h"
#include "shim/runtime/pool.h"
#include "shim/wait/readiness.h"

#include <string.h>
#include <sys/syscall.h>

#define SKIP_PARTS 64

uint64_t backlog_size(struct link *link)
{
    bool may_have_any = link->options.low_water > 1 || (readiness_of_kernel(link) & POLLIN);
    return slot_put_back_bytes(link->conn) +
           (may_have_any ? (uint64_t)kernel_count(link->conn->fd, FIONREAD) : 0);
}

static ssize_t peek_pushback(union pushback pushback, uint64_t offset, char *buffer, size_t size)
{
    char *cells = mappings_open_cells(pushback);
    size = least(size, pushback.size_bytes - pushback.read_bytes - offset);
    if (cells)
        memcpy(buffer, cells + pushback.read_bytes + offset, size);
    mappings_close_cells(cells, pushback, false);
    return cells ? (ssize_t)size : -ENOMEM;
}

/* A peek always begins at the first byte, so those before `offset` go to one place in turn. */
static ssize_t peek_kernel(struct link *link, uint64_t offset, char *buffer, size_t size)
{
    size_t waste_bytes = greatest(least(offset, POOL_BLOCK_BYTES), offset / SKIP_PARTS + 1);
    char *waste = offset ? pool_take(waste_bytes) : NULL;
    if (offset && !waste)
        return -ENOMEM;
    struct iovec parts[SKIP_PARTS + 1];
    struct msghdr message = {.msg_iov = parts};
    for (uint64_t left = offset; left; left -= least(left, waste_bytes))
        parts[message.msg_iovlen++] = (struct iovec){waste, least(left, waste_bytes)};
    parts[message.msg_iovlen++] = (struct iovec){buffer, size};
    ssize_t got = from_libc(REAL(recvmsg)(link->conn->fd, &message, MSG_PEEK | MSG_DONTWAIT));
    pool_give(waste, waste_bytes);
    if (got > 0 && (message.msg_flags & MSG_CTRUNC) && link->conn->family == AF_UNIX)
        return -EPROTO;
    return got < 0 ? got : got - (ssize_t)least((uint64_t)got, offset);
}

ssize_t backlog_peek(struct link *link, uint64_t offset, char *buffer, size_t size)
{
    union pushback pushback = {.word = atomic_load(&conn_slot(link->conn)->pushback)};
    uint64_t before = pushback.size_bytes - least(pushback.size_bytes, pushback.read_bytes);
    return offset < before ? peek_pushback(pushback, offset, buffer, size)
                           : peek_kernel(link, offset - before, buffer, size);
}

static void erase(union pushback pushback)
{
    if (!pushback.word)
        return;
    mappings_close_cells(mappings_open_cells(pushback), pushback, true);
    board_give_cells(attachment.board, pushback);
}

static uint64_t take_pushback(struct link *link, char *to, uint64_t size)
{
    _Atomic uint64_t *shared = &conn_slot(link->conn)->pushback;
    union pushback old = {.word = atomic_load(shared)};
    while (old.word) {
        union pushback rest = old;
        uint64_t taken = least(size, old.size_bytes - old.read_bytes);
        if (to)
            peek_pushback(old, 0, to, taken);
        rest.read_bytes += taken;
        if (rest.read_bytes == rest.size_bytes)
            rest.word = 0;
        if (!atomic_compare_exchange_weak(shared, &old.word, rest.word))
            continue;
        if (!rest.word)
            erase(old);
        return taken;
    }
    return 0;
}

uint64_t backlog_take_from_kernel(struct link *link, char *to, uint64_t size, bool *has_ended)
{
    /* TCP can discard with no buffer. */
    bool wastes = !to && link->conn->family == AF_UNIX;
    char *waste = wastes && size ? pool_take(POOL_BLOCK_BYTES) : NULL;
    uint64_t taken = 0;
    ssize_t got = 1;
    while (taken < size && got > 0 && (waste || !wastes)) {
        struct iovec part = {to ? to + taken : waste,
                             least(size - taken, wastes ? POOL_BLOCK_BYTES : INT32_MAX)};
        struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
        got = from_libc(libc.syscall(SYS_recvmsg, link->conn->fd, &message,
                                     MSG_DONTWAIT | (part.iov_base ? 0 : MSG_TRUNC)));
        taken += (uint64_t)conn_count_received(link->conn, got > 0 ? got : 0);
    }
    pool_give(waste, POOL_BLOCK_BYTES);
    if (got < 0 && got != -EAGAIN)
        failure_note(link, (int)-got);
    readiness_doubt(link);
    *has_ended = got == 0;
    return taken;
}

uint64_t backlog_take(struct link *link, char *to, uint64_t size)
{
    uint64_t taken = take_pushback(link, to, size);
    if (taken < size)
        taken += backlog_take_from_kernel(link, to ? to + taken : NULL, size - taken, &(bool){0});
    return taken;
}

static void copy_from_flow(struct link *link, char *to, uint64_t size)
{
    for (const struct segment *segment = link_input(link)->queue.front; segment && size;
         segment = segment->next) {
        size_t piece = least(size, segment->size - segment->consumed);
        to = mempcpy(to, segment->data + segment->consumed, piece);
        size -= piece;
    }
    struct text head = flow_held(&link->flow, link->in).as_sent;
    if (head.size)
        memcpy(to, head.data, least(size, head.size));
}

bool backlog_put_back(struct link *link, uint64_t size)
{
    if (!slot_is_real(link->conn))
        return false;
    _Atomic uint64_t *shared = &conn_slot(link->conn)->pushback;
    union pushback old = {.word = atomic_load(shared)};
    uint64_t old_bytes = old.size_bytes - least(old.size_bytes, old.read_bytes);
    union pushback fresh = board_take_cells(attachment.board, size + old_bytes);
    char *cells = fresh.word ? mappings_open_cells(fresh) : NULL;
    bool done = cells && (!old_bytes || peek_pushback(old, 0, cells + size, old_bytes) > 0);
    if (done)
        copy_from_flow(link, cells, size);
    mappings_close_cells(cells, fresh, false);
    uint64_t expected = old.word;
    done = done && atomic_compare_exchange_strong(shared, &expected, fresh.word);
    erase(done ? old : fresh);
    return done;
}
