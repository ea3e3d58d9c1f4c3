/* How a host finds the daemon and gets the shared mappings.
 *
 * The host connects to the control socket and sends ATTACH_REQUEST. The daemon answers with one
 * sendmsg: ATTACH_REPLY and a `struct attach_facts`, carrying two memfds sealed against resizing,
 * the published rules (which cannot be mapped for writing) and then the board. The route exists on
 * the Unix socket alone. */
#ifndef SNAG_CORE_SHARED_ATTACH_H
#define SNAG_CORE_SHARED_ATTACH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ATTACH_PATH "/v1/attach"
#define ATTACH_REQUEST "GET " ATTACH_PATH " HTTP/1.0\r\n\r\n"
#define ATTACH_REPLY "HTTP/1.0 204 No Content\r\n\r\n"

/* Whether the kernel lets the daemon take a socket from the host, with pidfd_getfd. */
enum reach {
    REACH_NONE,
    REACH_UNCHANGED, /* while the host keeps its user, and is dumpable */
    REACH_ALWAYS,
};

/* What the daemon knows of a host that the host cannot find out by itself. */
struct attach_facts {
    uint64_t now_ns; /* the host may be in another time namespace */
    int32_t pid;     /* in the daemon's PID namespace, or 0 */
    uint32_t reach;  /* enum reach */
};

#define ENV_SOCKET "SNAG_SOCKET"
#define ENV_SIDE "SNAG_SIDE"         /* `server`: the shim leaves dialled sockets alone */
#define ENV_IO_URING "SNAG_IO_URING" /* `1`: the host may use io_uring, unseen by the shim */

/* Writes the user's default socket: snag/snag.sock under `runtime_dir` (XDG_RUNTIME_DIR), or
 * /tmp/snag-UID/snag.sock if that is NULL or empty. False if it does not fit. */
bool attach_default_socket(char *path, size_t size, const char *runtime_dir, unsigned uid);

#endif
