#include "control/util/host_port.h"

#include "control/util/text.h"

#include <string.h>

enum host_port_fault host_port_read(const char *text, struct host_port *place)
{
    const char *colon = strrchr(text, ':');
    *place = (struct host_port){.is_bracketed = colon && *text == '[' && colon[-1] == ']'};
    size_t size = colon ? (size_t)(colon - text) - (place->is_bracketed ? 2 : 0) : 0;
    if (!size || size >= sizeof place->host)
        return HOST_PORT_MALFORMED;
    memcpy(place->host, text + place->is_bracketed, size);
    place->service = colon + 1;

    uint64_t port = 0;
    if (!text_to_number(place->service, &port) || port > UINT16_MAX)
        return HOST_PORT_BAD_PORT;
    place->port = (uint16_t)port;
    return !place->is_bracketed && strchr(place->host, ':') ? HOST_PORT_BARE_V6 : HOST_PORT_VALID;
}
