/* Moves a link's flow on, and its output with it. With the conn locked. */
#ifndef SNAG_SHIM_DRIVE_ADVANCE_H
#define SNAG_SHIM_DRIVE_ADVANCE_H

#include "shim/conn/link.h"

/* Makes ready what is due, and sends it. Returns when to do so again. */
uint64_t link_advance(struct link *link);

/* The host has closed the socket, or is exiting: its FIN joins the queue. */
void link_finish(struct link *link);

#endif
