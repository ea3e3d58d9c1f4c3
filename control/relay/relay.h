/* The life of a relay process, whichever way its sockets come. */
#ifndef SNAG_CONTROL_RELAY_RELAY_H
#define SNAG_CONTROL_RELAY_RELAY_H

#include <stdbool.h>

/* Attaches to the daemon at SNAG_SOCKET. `on_rules`, if not NULL, is called after each change of
 * the rules. Says why if it fails. */
bool relay_open(void (*on_rules)(void));

/* Serves until relay_end has been called, and every connection has had its bytes. */
void relay_run(void);
void relay_end(void);

#endif
