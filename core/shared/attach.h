/* How a host finds the daemon and gets the shared mappings.
 *
 * The host connects to the control socket and sends ATTACH_REQUEST. The daemon answers with one
 * sendmsg: ATTACH_REPLY and a `struct attach_facts`, carrying two memfds sealed against resizing,
 * the published rules (which cannot be mapped for writing) and then the board. The route exists on
 * the Unix socket alone. A relay, which has no thread to wait on a futex, gets a third descriptor:
 * the *bell*, an eventfd that is written at each change. It is shared, so nobody reads it. Under
 * --tls it gets a fourth, with the settings. */
#ifndef SNAG_CORE_SHARED_ATTACH_H
#define SNAG_CORE_SHARED_ATTACH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ATTACH_PATH "/v1/attach"
#define ATTACH_REQUEST "GET " ATTACH_PATH " HTTP/1.0\r\n\r\n"
#define ATTACH_RELAY_PATH ATTACH_PATH "/relay"
#define ATTACH_RELAY_REQUEST "GET " ATTACH_RELAY_PATH " HTTP/1.0\r\n\r\n"
#define ATTACH_REPLY "HTTP/1.0 204 No Content\r\n\r\n"

/* Whether the kernel lets the daemon take a socket from the host, with pidfd_getfd. */
enum reach {
    REACH_NONE,
    REACH_UNCHANGED, /* while the host keeps its user, and is dumpable */
    REACH_ALWAYS,
};

/* What the daemon knows of a host that the host cannot find out by itself. */
struct attach_facts {
    uint64_t now_ns;  /* the host may be in another time namespace */
    int32_t pid;      /* in the daemon's PID namespace, or 0 */
    uint16_t reach;   /* enum reach */
    uint16_t network; /* see core/shared/nodes.h */
};

/* A process asks whether it runs under a relay by getting SO_ERROR of this descriptor. That fails
 * unless it does. A relay makes the call return the tag of its daemon's socket file, and under
 * --tls gives its `struct desk` as the value. */
#define ENCLOSURE_FD (-0x736e6167)
/* The same call on this one tells the relay of a lookup by a process that cannot reach the daemon.
 */
#define UNSEEN_LOOKUP_FD (ENCLOSURE_FD - 1)

enum enclosure { ENCLOSED_BY_NONE, ENCLOSED_FOR_SAME_DAEMON, ENCLOSED_FOR_OTHER_DAEMON };

static inline int enclosure_tag(uint64_t inode)
{
    return (int)(inode % INT32_MAX);
}

/* `tag` is what the call returned, and `inode` is that of the asker's own daemon's socket, or 0. */
static inline enum enclosure enclosure_of(int tag, uint64_t inode)
{
    if (tag < 0)
        return ENCLOSED_BY_NONE;
    return tag == enclosure_tag(inode) ? ENCLOSED_FOR_SAME_DAEMON : ENCLOSED_FOR_OTHER_DAEMON;
}

/* Under the relay any program may be started, and musl dies of the library. This detour leads to
 * the root only in glibc's loader, which expands $LIB. musl skips a preload that it cannot find. */
#define FOR_GLIBC_ALONE "/usr/$LIB/../../.."

#define ENV_SOCKET "SNAG_SOCKET"
#define ENV_NAME "SNAG_NAME"
#define ENV_SIDE "SNAG_SIDE"         /* `server`: the shim leaves dialled sockets alone */
#define ENV_IO_URING "SNAG_IO_URING" /* `1`: the host may use io_uring, unseen by the shim */

/* Writes the user's default socket: snag/snag.sock under `runtime_dir` (XDG_RUNTIME_DIR), or
 * /tmp/snag-UID/snag.sock if that is NULL or empty. False if it does not fit. */
bool attach_default_socket(char *path, size_t size, const char *runtime_dir, unsigned uid);

#endif
