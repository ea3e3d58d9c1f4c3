/* A conn's slot on the board, which shows it to the daemon. With the conn locked. */
#ifndef SNAG_SHIM_SLOT_H
#define SNAG_SHIM_SLOT_H

#include "shim/conn.h"

/* Makes sure that the conn has an id and a slot of this process's on the board of `rules`. */
void slot_claim(struct conn *conn, const struct rules *rules);

/* Frees the slot, unless a forked child has taken it over. */
void slot_release(struct conn *conn);

void slot_count_opening(struct conn *conn);
void slot_count_closing(struct conn *conn);

/* Lists the rules that are in force on the conn. */
void slot_show_firings(struct conn *conn);

/* Whether the daemon has asked for a reset since the last call. */
bool slot_take_cut_request(struct conn *conn);

/* Whether any byte has passed. */
bool slot_has_traffic(const struct conn *conn);

#endif
