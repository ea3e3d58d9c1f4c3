/* A socket's unread input, as every process that has the socket sees it.
 *
 * That is what waits in the kernel, and before it, any *pushback*: bytes that a process had taken
 * out, and has put back on the board because another may be the one to read them. Nothing here
 * blocks. With the conn locked. */
#ifndef SNAG_SHIM_IO_BACKLOG_H
#define SNAG_SHIM_IO_BACKLOG_H

#include "shim/conn/link.h"
#include "shim/conn/slot.h"

/* Grows with each byte that any process removes from it. It starts above any pushback, since an
 * edit can make that longer than all that was read. */
static inline uint64_t backlog_position(const struct link *link)
{
    uint64_t read_bytes = atomic_load(&conn_slot(link->conn)->bytes[link->in]);
    return (UINT64_C(1) << 32) + read_bytes - slot_put_back_bytes(link->conn);
}

uint64_t backlog_size(struct link *link);

/* Copies up to `size` bytes from `offset` on, and returns how many, or a negative errno. That is
 * -EPROTO if descriptors or credentials come with them. */
ssize_t backlog_peek(struct link *link, uint64_t offset, char *buffer, size_t size);

/* Removes up to `size` bytes, into `to` unless that is NULL, and returns how many. */
uint64_t backlog_take(struct link *link, char *to, uint64_t size);

/* The same behind the pushback, which stays. Tells whether the stream has ended. */
uint64_t backlog_take_from_kernel(struct link *link, char *to, uint64_t size, bool *has_ended);

/* Puts the first `size` bytes that the flow has of the input in front. False for want of room. */
bool backlog_put_back(struct link *link, uint64_t size);

#endif
