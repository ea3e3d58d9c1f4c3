#include "core/base/address.h"

#include <string.h>

static const uint8_t v4_prefix[12] = {[10] = 0xff, 0xff};

bool address_is_v4(const struct address *address)
{
    return memcmp(address->bytes, v4_prefix, sizeof v4_prefix) == 0;
}

bool address_is_whole(const struct socket_address *address, int family)
{
    socklen_t least_size = family == AF_INET    ? sizeof address->v4
                           : family == AF_INET6 ? offsetof(struct sockaddr_in6, sin6_scope_id)
                                                : sizeof(sa_family_t);
    return address->any.sa_family == family && address->size >= least_size;
}

struct address address_of(const struct socket_address *address)
{
    struct address result;
    if (address->any.sa_family == AF_INET) {
        memcpy(result.bytes, v4_prefix, sizeof v4_prefix);
        memcpy(result.bytes + sizeof v4_prefix, &address->v4.sin_addr, 4);
    } else {
        memcpy(result.bytes, &address->v6.sin6_addr, sizeof result.bytes);
    }
    return result;
}

uint16_t address_port(const struct socket_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void address_set(struct socket_address *address, const struct address *host)
{
    if (address->any.sa_family == AF_INET)
        memcpy(&address->v4.sin_addr, host->bytes + sizeof v4_prefix, 4);
    else
        memcpy(&address->v6.sin6_addr, host->bytes, sizeof host->bytes);
}

void address_set_port(struct socket_address *address, uint16_t port)
{
    *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
        htons(port);
}

bool address_unix_path(const struct socket_address *address, char path[UNIX_PATH_BYTES])
{
    size_t start = offsetof(struct sockaddr_un, sun_path);
    size_t size = least(address->size - least(address->size, start), UNIX_PATH_BYTES - 1);
    memcpy(path, address->local.sun_path, size);
    path[size] = '\0';
    if (size && !path[0])
        path[0] = '@';
    return size != 0;
}
