/* Keeps a conn's plan up to date. Inside the guard, with the conn locked. */
#ifndef SNAG_SHIM_DRIVE_REFRESH_H
#define SNAG_SHIM_DRIVE_REFRESH_H

#include "shim/conn/conn.h"

/* Begins a dial or a connection, whose ends are in plan.scope. */
void conn_open(struct conn *conn, enum plan_moment moment);

/* Catches up with the clock, the rules, a dial in progress, and a fork. */
void conn_refresh(struct conn *conn);

/* Its dial has succeeded. */
void conn_establish(struct conn *conn);

/* Opens a dialling conn if the kernel has established it. */
void conn_check_dial(struct conn *conn);

#endif
