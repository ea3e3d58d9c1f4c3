/* Finds the conn of a descriptor, also of one that did not come through a hook. Outside the
 * guard. */
#ifndef SNAG_SHIM_CALLS_DISCOVER_H
#define SNAG_SHIM_CALLS_DISCOVER_H

#include "shim/conn/conn.h"

/* Classifies an unknown or vacant descriptor. */
struct conn *conn_discover(int fd);

static inline struct conn *conn_tracked(int fd)
{
    uintptr_t entry = table_entry(fd);
    return LIKELY(entry != ENTRY_UNKNOWN) ? entry_pointer(entry, ENTRY_CONN) : conn_discover(fd);
}

/* For a call that needs a socket, which may have been made past the hooks. */
static inline struct conn *conn_tracked_socket(int fd)
{
    return table_entry(fd) == ENTRY_VACANT ? conn_discover(fd) : conn_tracked(fd);
}

struct conn *conn_update(int fd, bool is_socket);

/* The descriptor's conn or NULL, up to date. Unless it is `linked` then, the caller is to make the
 * very system call that the host asked for, which a sandbox may insist on. */
static inline struct conn *conn_current(int fd, bool is_socket)
{
    uintptr_t entry = table_entry(fd);
    struct conn *conn = entry_pointer(entry, ENTRY_CONN);
    if (conn ? conn_is_idle(conn) : entry != ENTRY_UNKNOWN && !(is_socket && entry == ENTRY_VACANT))
        return conn;
    if (conn && atomic_load(&conn->linked) && !atomic_load(&conns_dormant))
        return conn; /* its next visit does that */
    return conn_update(fd, is_socket);
}

#endif
