/* What a daemon has under --tls: the settings, and the relay to which hosts hand connections over.
 *
 * That relay is no child of the daemon's, since it stays until its last connection has ended. */
#ifndef SNAG_CONTROL_DAEMON_TLS_RELAY_H
#define SNAG_CONTROL_DAEMON_TLS_RELAY_H

#include "control/daemon/daemon.h"
#include "control/tls/settings.h"

struct tls_relay {
    struct tls_settings *settings;
    int settings_fd;
    int desk_fd; /* until the relay has it */
    int channel;
    bool may_be_gone;
    bool is_lent; /* its variables have gone to programs that may start after the daemon's end */
};

/* NULL on failure. */
struct tls_relay *tls_relay_open(const struct tls_options *options, struct daemon_error *error);

/* Once the daemon listens, and before this process adopts orphans. */
bool tls_relay_start(struct tls_relay *relay, const char *socket_path, struct daemon_error *error);

/* Turns the loop until the connections that hosts have closed have had their bytes. */
void tls_relay_drain(struct tls_relay *relay, struct event_base *base);

/* True once, if it has died. */
bool tls_relay_has_died(struct tls_relay *relay);

/* Takes NULL. */
void tls_relay_close(struct tls_relay *relay);

#endif
