/* The beginning and the end of links and conns. Inside the guard, with the conn locked. */
#ifndef SNAG_SHIM_DRIVE_LIFECYCLE_H
#define SNAG_SHIM_DRIVE_LIFECYCLE_H

#include "shim/conn/link.h"

/* False for want of memory. */
bool link_open(struct conn *conn);
void link_close(struct link *link);

/* At its first use in a forked child: leaves to the parent what the parent will do. */
void link_forked(struct link *link);

/* The conn has another slot now, whose counts begin elsewhere. */
void link_rebase(struct link *link);

/* For a call that has bytes to report too: the host's next call gets the error. */
void link_keep_error(struct conn *conn, int error);

/* As slot_claim, and has the link follow. */
void conn_claim_slot(struct conn *conn);

/* Back to unconnected, as after a dial that failed. */
void conn_disconnect(struct conn *conn);

/* Frees it. It stays locked. */
void conn_destroy(struct conn *conn);

/* In a forked child, with the guard excluded: every conn becomes dormant, and those that the host
 * had closed are left to the parent. */
void conns_forked(void);

#endif
