/* Clears up the board after hosts that have died, and counts the held bytes that died with them. */
#ifndef SNAG_CONTROL_DAEMON_REAPER_H
#define SNAG_CONTROL_DAEMON_REAPER_H

#include "core/shared/board.h"

/* How long the slot of a shared socket waits for a process that has yet to use the socket. */
#define LEFT_SLOT_NS (10 * NS_PER_S)

/* Frees the slots of hosts that have died, zombies too. Returns how many hosts are left. */
unsigned reaper_run(struct board *board, uint64_t now_ns);

#endif
