/* Removing secrets from what events say of a request. Events hold no bodies and no headers but
 * Host, which leaves the target. */
#ifndef SNAG_CONTROL_DAEMON_REDACT_H
#define SNAG_CONTROL_DAEMON_REDACT_H

#include <stdbool.h>
#include <stddef.h>

#define REDACTED "REDACTED"
#define REDACT_MAX_BYTES 256

/* Replaces a URL's user and password, and each value whose name suggests a secret, with REDACTED.
 * `target` is a string in a buffer of `size` bytes, at most REDACT_MAX_BYTES. False if the result
 * had to be cut to fit. */
bool redact_target(char *target, size_t size);

#endif
