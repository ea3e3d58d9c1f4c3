/* The relay behind `snag proxy`. It knows nothing of faults: it runs under the shim, like any host.
 */
#ifndef SNAG_CONTROL_PROXY_RELAY_H
#define SNAG_CONTROL_PROXY_RELAY_H

/* 0 if both are HOST:PORT and resolve. Otherwise says why, and returns the status to exit with. */
int relay_check(const char *listen_at, const char *forward_to);

/* Relays until SIGTERM or SIGINT. Returns the status to exit with. */
int relay_serve(const char *listen_at, const char *forward_to);

#endif
