/* The way into the relay that `snag proxy` offers: a port of its own, in front of one server. */
#ifndef SNAG_CONTROL_RELAY_PROXY_H
#define SNAG_CONTROL_RELAY_PROXY_H

/* 0 if both are HOST:PORT and resolve. Otherwise says why, and returns the status to exit with. */
int proxy_check(const char *listen_at, const char *forward_to);

/* Relays until SIGTERM or SIGINT. Returns the status to exit with. */
int proxy_serve(const char *listen_at, const char *forward_to);

#endif
