/* Asks the daemon for the shared files, as core/shared/attach.h describes. */
#ifndef SNAG_SHIM_ATTACH_HANDSHAKE_H
#define SNAG_SHIM_ATTACH_HANDSHAKE_H

#include "core/shared/attach.h"

struct handshake {
    int files[2]; /* the published rules and the board, or -1 */
    struct attach_facts facts;
    uint64_t asked_ns;
    uint64_t answered_ns;
};

/* NULL, or why it failed. It waits for `patience_ns` only if the daemon is seen to be running. With
 * `same_user`, the daemon must be this user's or root's: anyone can make a socket at a default path
 * under /tmp. Call handshake_close afterwards, with cancellation still off. */
const char *handshake_open(struct handshake *handshake, const char *path, bool same_user,
                           uint64_t patience_ns);
void handshake_close(struct handshake *handshake);

#endif
