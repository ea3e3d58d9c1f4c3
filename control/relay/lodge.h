/* The relay that a daemon starts under --tls, which gets its sockets from hosts.
 *
 * When the daemon has gone it takes no more, and stays until its last connection has ended. */
#ifndef SNAG_CONTROL_RELAY_LODGE_H
#define SNAG_CONTROL_RELAY_LODGE_H

/* Leaves it running in a process of its own, and returns the status to exit with. A byte on
 * `channel` says that the program has ended. The relay closes that once the connections that hosts
 * have closed have had their bytes. */
int lodge_run(int desk_fd, int channel);

#endif
