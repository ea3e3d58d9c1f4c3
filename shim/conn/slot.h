/* A conn's slot on the board, which shows it to the daemon and to the other processes that have the
 * socket. With the conn locked. */
#ifndef SNAG_SHIM_CONN_SLOT_H
#define SNAG_SHIM_CONN_SLOT_H

#include "shim/conn/conn.h"

static inline bool slot_is_real(const struct conn *conn)
{
    return conn_slot(conn) != &no_slot;
}

/* Whether a process holds bytes of the socket, so that none may use it past the shim. */
static inline bool slot_is_busy(const struct connection_slot *slot)
{
    return atomic_load(&slot->line) || atomic_load(&slot->pushback);
}

/* How much input a holder has put back: see shim/io/backlog.h. */
static inline uint64_t slot_put_back_bytes(const struct conn *conn)
{
    union pushback pushback = {.word = atomic_load(&conn_slot(conn)->pushback)};
    return pushback.size_bytes - least(pushback.size_bytes, pushback.read_bytes);
}

/* The slot of the socket with that cookie, or NULL. Needs no conn. */
struct connection_slot *slot_find(uint64_t cookie);

/* Makes this process a holder of the socket's slot, which is new unless another has made one. That
 * is needed again if more processes have joined it than it can list. Returns whether the conn has
 * another slot now. */
bool slot_claim(struct conn *conn);

/* Its last holder frees it, or if it is `worth_keeping`, leaves it for a while. */
void slot_release(struct conn *conn, bool worth_keeping);

/* The board has gone. */
void slot_forget(struct conn *conn);

/* For `struct runtime`. */
struct draw_record *slot_find_records(struct scope *scope, struct connection_slot **slot);

void slot_count_opening(struct conn *conn);
void slot_count_closing(struct conn *conn);

/* Lists the rules that are in force on the conn, and tells whether any can be. */
void slot_show_firings(struct conn *conn);
void slot_show_obstacle(struct conn *conn);

/* Whether any byte has passed. */
bool slot_has_traffic(const struct conn *conn);

/* Around the kernel's dial, so that the server can tell which node it is from. */
void slot_before_dial(struct conn *conn);
void slot_after_dial(struct conn *conn);

#endif
