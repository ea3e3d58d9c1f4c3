/* The network namespace of a host, and its addresses, by which other hosts find its listeners.
 *
 * The daemon's end of a Unix connection belongs to the namespace of the process that dialled. */
#ifndef SNAG_CONTROL_DAEMON_NETWORKS_H
#define SNAG_CONTROL_DAEMON_NETWORKS_H

#include "core/shared/board.h"

/* The network of whoever dialled that socket: see core/shared/nodes.h. */
uint16_t networks_identify(int socket_fd);

/* Writes its addresses on the board. Those of IPv6 need its `pid`, which may be 0. */
void networks_survey(struct board *board, int socket_fd, int32_t pid);

#endif
