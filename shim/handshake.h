/* Gets the shared mappings from the daemon, as core/attach.h describes. Keeps no descriptor. */
#ifndef SNAG_SHIM_HANDSHAKE_H
#define SNAG_SHIM_HANDSHAKE_H

#include "core/board.h"

struct mappings {
    const struct bulletin *bulletin;
    struct board *board;
    uint64_t identity; /* differs between daemons */
};

/* NULL, or why it failed. With `same_user`, the daemon must be this user's or root's: anyone can
 * make a socket at a default path under /tmp. */
const char *handshake(const char *path, bool same_user, int wait_ms, struct mappings *mappings);

void handshake_unmap(struct mappings mappings);

/* Lets go of a dead daemon's memory. Its addresses stay valid, since threads may still use them. */
void handshake_retire(struct mappings mappings);

#endif
