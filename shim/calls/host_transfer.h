/* sendfile and splice onto a conn that has a link. Outside the guard, with results as in
 * host_write. */
#ifndef SNAG_SHIM_CALLS_HOST_TRANSFER_H
#define SNAG_SHIM_CALLS_HOST_TRANSFER_H

#include "shim/conn/conn.h"

/* The source of a sendfile or a splice. */
struct source {
    int fd;
    off64_t *offset;
    size_t size;
    bool is_pipe;
    unsigned splice_flags;
};

ssize_t host_transfer(struct conn *conn, int fd, struct source source);

#endif
