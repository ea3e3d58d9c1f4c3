/* One command on several daemons at once: a copy of this process for each. */
#ifndef SNAG_CONTROL_CLI_FANOUT_H
#define SNAG_CONTROL_CLI_FANOUT_H

#include "control/cli/remote.h"

/* Returns in each copy, with its daemon. This process reports on them all, and exits with the
 * highest status. With `streams`, their lines are passed on as they come. */
const struct remote *fanout_split(const struct remote *remotes, size_t count, bool is_json,
                                  bool streams);

#endif
