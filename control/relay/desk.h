/* Serves the requests of core/shared/desk.h. */
#ifndef SNAG_CONTROL_RELAY_DESK_H
#define SNAG_CONTROL_RELAY_DESK_H

/* Takes over the listener for `tie.tls->desk`. */
void desk_open(int listener);
void desk_close(void);

#endif
