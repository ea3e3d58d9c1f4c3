/* The host's lookups of names, whichever function makes them. They are followed under a relay too.
 * Outside the guard. */
#ifndef SNAG_SHIM_CALLS_HOST_LOOKUP_H
#define SNAG_SHIM_CALLS_HOST_LOOKUP_H

#include "core/shared/board.h"

#include <netdb.h>

struct host_lookup {
    enum { LOOKUP_REAL, LOOKUP_NO_NAME, LOOKUP_TRY_AGAIN } outcome;
    const char *asked; /* what libc is to look up: the host's name, or `address` */
    bool is_stubbed;
    char name[NAME_BYTES]; /* empty if the lookup is not followed */
    char address[INET6_ADDRSTRLEN];
};

/* Draws the rules, and waits for as long as they say. `name` may be NULL. */
void host_lookup_begin(struct host_lookup *lookup, const char *name);

/* libc has found nothing. Returns whether it is to be asked again, for a stub's address. */
bool host_lookup_stub(struct host_lookup *lookup);

/* Each notes what the host is about to get. */
void host_lookup_found(const struct host_lookup *lookup, const struct addrinfo *list);
void host_lookup_found_entry(const struct host_lookup *lookup, const struct hostent *entry);

/* The host resolves a name in a way that no hook sees. */
void host_lookup_unseen(const char *reason);

/* The same, if the address is a name server's: libc's own resolver calls no hook. */
void host_lookup_note_target(const struct sockaddr *address, socklen_t size);

#endif
