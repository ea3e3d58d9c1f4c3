/* What must happen before the host closes a descriptor. Outside the guard, and errno is kept. */
#ifndef SNAG_SHIM_CALLS_HOST_CLOSE_H
#define SNAG_SHIM_CALLS_HOST_CLOSE_H

#include <stdbool.h>

/* Call before the real close. True if the shim has taken the descriptor over, and it must stay
 * open: that happens only with `may_keep`, when bytes are queued and no duplicate can be had. */
bool host_close(int fd, bool may_keep);

/* Call before a dup2 onto `fd`. */
void host_close_vacate(int fd);

#endif
