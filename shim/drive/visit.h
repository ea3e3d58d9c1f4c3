/* Every use of a conn that is not idle is a visit: lock it, bring it up to date, work on it, settle
 * it and unlock it. Visits begin and end outside the guard. */
#ifndef SNAG_SHIM_DRIVE_VISIT_H
#define SNAG_SHIM_DRIVE_VISIT_H

#include "shim/conn/conn.h"

/* Enters the guard, locks the conn and brings it up to date. False, with nothing held, if the
 * thread is in the shim already or `fd` is no longer this conn: the call must then pass through. */
__attribute__((warn_unused_result, nonnull)) bool conn_enter(struct conn *conn, int fd);

/* Settles its link, which may end it, then unlocks and leaves the guard. */
void conn_leave(struct conn *conn);

/* Enters again after a conn_leave around a blocking call, and always locks. False if the socket
 * was closed meanwhile. */
bool conn_return(struct conn *conn, uint32_t serial);

/* A short visit, for bytes that pass a resting conn. False, with nothing held, if it does not rest.
 * It may end as any other, or with the second function: see link_rests_on. */
__attribute__((warn_unused_result, nonnull)) bool conn_enter_resting(struct conn *conn, int fd);
__attribute__((nonnull)) void conn_leave_resting(struct conn *conn, bool has_passed);

/* A whole visit of the pump's, which has heard of those events from the kernel. */
void conn_attend(struct conn *conn, unsigned events);

/* Calls `visit` on each conn that this process uses, locked and inside the guard, and settles it
 * afterwards. False if the thread is inside the guard already. */
bool conn_each(void (*visit)(struct conn *conn, void *context), void *context);

/* The same with no settling, and so with no use of a descriptor: a vfork child may call it. */
void conn_each_quietly(void (*visit)(struct conn *conn, void *context), void *context);

#endif
