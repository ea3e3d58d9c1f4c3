/* Finds out what the program has done to its socket by calls that are not trapped. */
#ifndef SNAG_CONTROL_RELAY_REVIEW_H
#define SNAG_CONTROL_RELAY_REVIEW_H

#include "control/relay/bridge.h"

/* Looks now, and sets `review.closed_ns` if the program has closed the socket. */
bool review_finds_closed(struct bridge *bridge);

/* A close with unread input is a reset, and input that the relay still holds is unread.
 * So these fail the near end if its FIN came of such a close. Call the first before more input is
 * sent. The second returns when to call it again, or NEVER, and until then the FIN must wait. */
void review_note_fin(struct bridge *bridge);
uint64_t review_fin(struct bridge *bridge);

/* Looks for a close from time to time, and copies the options that the program set after the
 * opening. Returns when to call again, or NEVER. */
uint64_t review_advance(struct bridge *bridge);

/* Carries the options of the program's socket over to the far one. */
void review_options(struct bridge *bridge);

#endif
