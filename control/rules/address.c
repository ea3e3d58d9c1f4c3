#include "control/rules/address.h"

#include "control/rules/quantity.h"
#include "control/util/host_port.h"
#include "control/util/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <string.h>

enum host_kind { HOST_INVALID, HOST_V4, HOST_V6, HOST_NAME, HOST_GLOB };

static enum host_kind read_host(const char *text, size_t size, struct place *place)
{
    *place = (struct place){.prefix_bits = 128};
    bool bracketed = size > 2 && *text == '[' && text[size - 1] == ']';
    size -= bracketed ? 2 : 0;
    if (!size || size >= sizeof place->host)
        return HOST_INVALID;
    for (size_t i = 0; i < size; i++)
        place->host[i] = (char)tolower((unsigned char)text[i + bracketed]);

    struct address address;
    int family = strchr(place->host, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, place->host, &address) == 1) {
        inet_ntop(family, &address, place->host, sizeof place->host);
        return family == AF_INET ? HOST_V4 : HOST_V6;
    }
    /* The resolver would take 010.1 and 0x7f.1 for addresses, and not the ones meant. */
    bool numeric =
        (strspn(place->host, "0123456789.-*?") == size && strcmp(place->host, "*") != 0) ||
        inet_aton(place->host, &(struct in_addr){0});
    bool named = strspn(place->host, "abcdefghijklmnopqrstuvwxyz0123456789.-_*?") == size;
    place->is_name = named && !numeric && !bracketed;
    place->is_glob = strpbrk(place->host, "*?");
    return !place->is_name ? HOST_INVALID : place->is_glob ? HOST_GLOB : HOST_NAME;
}

const char *peer_read(const char *text, struct place *peer)
{
    const char *slash = strchrnul(text, '/');
    enum host_kind kind = read_host(text, (size_t)(slash - text), peer);
    if (kind == HOST_INVALID || (*slash && peer->is_name))
        return "expected an address, a block such as 10.0.0.0/8, or a host name; a port goes in "
               "the key port";
    if (!*slash)
        return NULL;
    uint64_t bits;
    uint32_t fixed_bits = kind == HOST_V4 ? V4_PREFIX_BITS : 0;
    if (quantity_read(MEASURE_COUNT, slash + 1, &bits) || bits > 128 - fixed_bits)
        return "a prefix has 0 to 32 bits, or up to 128 for IPv6";
    peer->prefix_bits = fixed_bits + (uint32_t)bits;
    return NULL;
}

const char *endpoint_read(const char *text, struct place *endpoint)
{
    struct host_port place;
    host_port_read(text, &place);
    enum host_kind kind = read_host(place.host, strlen(place.host), endpoint);
    if (kind == HOST_INVALID || kind == HOST_GLOB ||
        kind == (place.is_bracketed ? HOST_NAME : HOST_V6))
        return "expected HOST:PORT, such as localhost:6380 or [::1]:6380";
    uint64_t port;
    if (quantity_read(MEASURE_COUNT, place.service, &port) || !port || port > UINT16_MAX)
        return "the port must be from 1 to 65535";
    endpoint->port = (uint16_t)port;
    return NULL;
}

char *place_format(const struct place *place)
{
    bool v6 = strchr(place->host, ':');
    if (place->port)
        return text_printf(v6 ? "[%s]:%u" : "%s:%u", place->host, place->port);
    if (place->prefix_bits < 128)
        return text_printf("%s/%u", place->host, place->prefix_bits - (v6 ? 0 : V4_PREFIX_BITS));
    return text_printf("%s", place->host);
}

const char *place_resolve(const struct place *place, struct address addresses[HOST_ADDRESSES_MAX],
                          size_t *count)
{
    struct addrinfo *found;
    int status =
        getaddrinfo(place->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status)
        return gai_strerror(status);
    *count = 0;
    for (struct addrinfo *one = found; one && *count < HOST_ADDRESSES_MAX; one = one->ai_next) {
        struct address *address = &addresses[(*count)++];
        *address = (struct address){{[10] = 0xff, [11] = 0xff}};
        if (one->ai_family == AF_INET)
            memcpy(address->bytes + 12, &((struct sockaddr_in *)one->ai_addr)->sin_addr, 4);
        else
            memcpy(address->bytes, &((struct sockaddr_in6 *)one->ai_addr)->sin6_addr, 16);
    }
    freeaddrinfo(found);
    return NULL;
}
