/* The trust files that programs are known to use, and which of them find a server good. */
#ifndef SNAG_CONTROL_RELAY_TLS_TRUST_H
#define SNAG_CONTROL_RELAY_TLS_TRUST_H

#include "control/relay/owner.h"
#include "control/tls/settings.h"

#include <sys/types.h>

/* Learns a file that a process has opened, and notes that in its owner, which may be NULL. Returns
 * a copy with its warrant, or -1 if it is no trust file or has that already. */
int trust_copy(int fd, enum errand errand, pid_t pid, struct owner *owner);

/* Adds to `links` what leads from the CA to the warrant of each file that finds the chain good.
 * Returns X509_V_OK if there is one, or else what is wrong. With no chain, every file does. */
int trust_vouch(STACK_OF(X509) * chain, STACK_OF(X509) * links);

#endif
