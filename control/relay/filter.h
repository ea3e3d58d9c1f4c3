/* The seccomp filter that sends a program's dials and accepts to the relay. Reads, writes and
 * waits are left alone. */
#ifndef SNAG_CONTROL_RELAY_FILTER_H
#define SNAG_CONTROL_RELAY_FILTER_H

#include <linux/seccomp.h>
#include <stdbool.h>

enum trapped_call {
    CALL_UNKNOWN,
    CALL_LISTEN, /* only so that a server is listed before its first client comes */
    CALL_CONNECT,
    CALL_ACCEPT,
    CALL_ACCEPT4,
    CALL_OWN_NAME,
    CALL_PEER_NAME,
    CALL_SOCKET_ERROR, /* getsockopt, with SO_ERROR */
    CALL_FAST_OPEN,    /* a send with MSG_FASTOPEN */
    CALL_IO_URING,
};

/* Puts this thread, and all that it starts, under the filter. Returns the descriptor from which
 * the trapped calls are read, or a negative errno. */
int filter_install(void);

/* Which call that is. Under 32-bit x86's socketcall, `*indirect` is how many arguments lie in an
 * array at the second. Otherwise it is 0. */
enum trapped_call filter_identify(const struct seccomp_data *data, unsigned *indirect);

#endif
