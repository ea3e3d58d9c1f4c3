/* How a run failed. Two runs fail in the same way if their `expect` texts are equal. */
#ifndef SNAG_CONTROL_HUNT_FAILURE_H
#define SNAG_CONTROL_HUNT_FAILURE_H

#include <stdbool.h>

/* One of: pass, exit N, signal NAME, hang, oracle N, server exit N, server signal NAME, and
 * server hang (it never listened). */
struct failure {
    char expect[48];
};

struct failure failure_none(void);
struct failure failure_of_command(int wait_status);
struct failure failure_of_server(int wait_status);
struct failure failure_of_oracle(unsigned number);
struct failure failure_by_hang(bool of_server);

/* The same failure as a shell above the program reports it: a signal becomes exit 128 + N. */
struct failure failure_through_shell(struct failure failure);

/* False if `text` is none of the forms above, or is `pass`. */
bool failure_parse(const char *text, struct failure *failure);

bool failure_is_real(struct failure failure);
bool failure_is_of_oracle(struct failure failure);
bool failure_equal(struct failure one, struct failure other);

#endif
