/* The relay's side of core/shared/desk.h, before any request. */
#ifndef SNAG_CONTROL_TLS_DESK_SOCKET_H
#define SNAG_CONTROL_TLS_DESK_SOCKET_H

#include "core/shared/desk.h"

/* Gives the desk a new name and secret. Returns a listener that does not block, or -1. */
int desk_socket_open(struct desk *desk);

#endif
