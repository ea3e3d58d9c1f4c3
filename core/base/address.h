/* Addresses, as rules keep them and as the kernel takes them. */
#ifndef SNAG_CORE_BASE_ADDRESS_H
#define SNAG_CORE_BASE_ADDRESS_H

#include "core/base/basics.h"

#include <netinet/in.h>
#include <sys/un.h>

struct address { /* IPv4 is kept v4-mapped */
    uint8_t bytes[16];
};

struct socket_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        struct sockaddr_storage storage;
    };
    socklen_t size;
};

#define V4_PREFIX_BITS 96
#define UNIX_PATH_BYTES (sizeof(struct sockaddr_un){0}.sun_path + 1)

bool address_is_v4(const struct address *address);

/* Whether it is of that family, and long enough for a dial. */
bool address_is_whole(const struct socket_address *address, int family);

/* These four are for IPv4 and IPv6. An IPv4 socket's address can be set to IPv4 alone. */
struct address address_of(const struct socket_address *address);
uint16_t address_port(const struct socket_address *address);
void address_set(struct socket_address *address, const struct address *host);
void address_set_port(struct socket_address *address, uint16_t port);

/* A Unix socket's name, with `@` in front if it is abstract. False if it has none. */
bool address_unix_path(const struct socket_address *address, char path[UNIX_PATH_BYTES]);

#endif
