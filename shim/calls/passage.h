/* The ways by which the host's bytes leave a link, for writes and transfers alike.
 *
 * Results are as the kernel's. With the conn entered, unless a function says otherwise. */
#ifndef SNAG_SHIM_CALLS_PASSAGE_H
#define SNAG_SHIM_CALLS_PASSAGE_H

#include "shim/calls/call.h"

/* Once a protocol's layer has seen a head, it may let the rest of a large write go uncopied. */
#define FRAMED_SLICE_BYTES 16384

struct writing {
    struct call call;
    bool probed;
    bool signalled; /* the kernel has sent the SIGPIPE */
    size_t unbroken_bytes;
};

/* How the next bytes may go. */
struct passage {
    enum { DIRECT, THROUGH_FLOW, DISCARDED } way;
    ssize_t size; /* or a negative errno */
};

/* Whether the conn rests, and its flow need not see that many bytes. They then go by the host's own
 * call, with no lock held, and passage_note_unseen follows. */
static inline bool passage_is_unseen(const struct conn *conn, size_t size)
{
    return conn_is_resting(conn) && size <= atomic_load(&conn->opaque_bytes);
}

/* Outside the guard. Returns what the host is to get for `sent`. */
ssize_t passage_note_unseen(struct conn *conn, int fd, uint32_t serial, ssize_t sent);

/* A whole write of up to FRAMED_SLICE_BYTES on a resting conn, which it leaves. */
ssize_t passage_at_rest(struct conn *conn, int fd, const struct msghdr *message, int flags,
                        size_t size);

/* Waits until some of `size` bytes may go. With `whole`, they go directly only if they all can. */
struct passage passage_await(struct writing *writing, size_t size, bool whole);

/* Whether the host still has the socket, after a wait. */
bool passage_is_open(const struct writing *writing);

/* The first is for bytes that go through the flow, and the second for those that went directly. */
ssize_t passage_through_flow(struct writing *writing, struct cursor *cursor, size_t size);
ssize_t passage_note_sent(struct conn *conn, ssize_t sent);

/* Ends a call that has moved `done` bytes, and whose last step gave `last`. Leaves the conn. */
ssize_t passage_end(struct writing *writing, ssize_t done, ssize_t last);

#endif
