/* HOST:PORT, as options and rules spell it. */
#ifndef SNAG_CONTROL_UTIL_HOST_PORT_H
#define SNAG_CONTROL_UTIL_HOST_PORT_H

#include <stdbool.h>
#include <stdint.h>

struct host_port {
    char host[256];      /* without its brackets */
    const char *service; /* the port as it was typed */
    uint16_t port;
    bool is_bracketed;
};

enum host_port_fault {
    HOST_PORT_VALID,
    HOST_PORT_MALFORMED,
    HOST_PORT_BAD_PORT, /* the host and the service are filled in */
    HOST_PORT_BARE_V6,  /* an IPv6 address with no brackets; all is filled in */
};

/* Splits at the last colon. The port may be 0, and the host is any text. */
enum host_port_fault host_port_read(const char *text, struct host_port *place);

#endif
