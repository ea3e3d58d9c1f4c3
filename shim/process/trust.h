/* Under --tls, has a program trust snag where it reads its trust from a file.
 *
 * Only a TLS library gets the copy, or else `cat` and `cp` would too. The exceptions are the files
 * that --tls-ca names. For use outside the guard. It keeps errno. */
#ifndef SNAG_SHIM_PROCESS_TRUST_H
#define SNAG_SHIM_PROCESS_TRUST_H

#include "shim/attach/errand.h"

static inline bool trust_is_wanted(void)
{
    return errand_first_desk.number != 0;
}

/* `fd` has just been opened for reading, and may now lead to a copy. `caller` is the address from
 * which fopen was called, or NULL for open. */
void trust_review(int fd, const void *caller);

#endif
