/* How a run failed. Two runs fail in the same way if their `expect` texts are equal. */
#ifndef SNAG_CONTROL_HUNT_FAILURE_H
#define SNAG_CONTROL_HUNT_FAILURE_H

#include <stdbool.h>

/* One of: pass, exit N, signal NAME, hang, oracle N, server exit N, server signal NAME, and
 * server hang (it never listened). A workload with actions adds a *place* to its oracle's name, or
 * to a server's death: "server-error at GET /pets". */
struct failure {
    char expect[256];
};

struct failure failure_none(void);
struct failure failure_of_command(int wait_status);
struct failure failure_of_server(int wait_status);
struct failure failure_of_oracle(unsigned number);
struct failure failure_by_hang(bool of_server);
struct failure failure_at(const char *name, const char *place);

/* The text before and after " at ". The second is empty if there is none. */
struct failure failure_without_place(struct failure failure);
const char *failure_place(const struct failure *failure);

/* The same failure as a shell above the program reports it: a signal becomes exit 128 + N. */
struct failure failure_through_shell(struct failure failure);

/* False if `text` is none of the forms above, or is `pass`. */
bool failure_parse(const char *text, struct failure *failure);

bool failure_is_real(struct failure failure);
bool failure_is_of_oracle(struct failure failure);
bool failure_is_of_server(struct failure failure);
bool failure_equal(struct failure one, struct failure other);

/* The same, but a server may take a while to die, so the place of that does not count. */
bool failure_matches(struct failure one, struct failure other);

#endif
