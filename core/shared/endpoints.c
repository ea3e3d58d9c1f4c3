#include "core/shared/endpoints.h"

#include <string.h>

void endpoints_set_peer(struct endpoints *ends, const struct socket_address *peer)
{
    ends->peer = address_of(peer);
    *(ends->side == SIDE_SERVER ? &ends->client_port : &ends->port) = address_port(peer);
}

void endpoints_set_local(struct endpoints *ends, const struct socket_address *own)
{
    ends->local = address_of(own);
    *(ends->side == SIDE_SERVER ? &ends->port : &ends->client_port) = address_port(own);
}

bool endpoints_are_on_one_machine(const struct endpoints *ends)
{
    return (address_is_v4(&ends->peer) && ends->peer.bytes[12] == IN_LOOPBACKNET) ||
           memcmp(&ends->peer, &ends->local, sizeof ends->local) == 0;
}
