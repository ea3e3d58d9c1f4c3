/* A call of the host's on a conn, which may have to block as the kernel would have blocked it. */
#ifndef SNAG_SHIM_CALLS_CALL_H
#define SNAG_SHIM_CALLS_CALL_H

#include "shim/conn/link.h"

struct call {
    struct conn *conn;
    int fd;
    int flags;          /* MSG_DONTWAIT and the like */
    int timeout_option; /* SO_RCVTIMEO or SO_SNDTIMEO */
    uint32_t serial;
    uint64_t deadline_ns; /* 0 until the first wait */
};

/* As conn_enter, for a call whose first four members are set. It ends with conn_leave. */
__attribute__((warn_unused_result)) bool call_enter(struct call *call);

bool call_blocks(const struct call *call);

/* Sleeps, unlocked, until the link has news or has gone. Returns 0 to look again, or else -EAGAIN
 * (it must not block, or has timed out), -EINTR, or -EBADF (the socket was closed meanwhile). */
int call_wait(struct call *call);

/* A position in the caller's buffers. */
struct cursor {
    const struct iovec *parts;
    size_t count;
    size_t offset; /* in the first part */
    size_t left_bytes;
};

/* False if the kernel would refuse the buffers. */
bool cursor_open(struct cursor *cursor, const struct msghdr *message, bool needs_memory);

/* The next run of up to `size` bytes, which is empty only at the end. */
struct iovec cursor_next(struct cursor *cursor, size_t size);
void cursor_skip(struct cursor *cursor, size_t size);

/* What is left, for a system call: all of it, or in `*first`, the rest of a part that was begun. */
struct msghdr cursor_rest(const struct cursor *cursor, struct iovec *first);

#define SLICE_PARTS 32

struct slice {
    struct iovec parts[SLICE_PARTS];
    size_t count;
    size_t size;
};

/* Moves past up to `size` of the next bytes, which must be there, and describes them. */
void cursor_slice(struct cursor *cursor, size_t size, struct slice *slice);

#endif
