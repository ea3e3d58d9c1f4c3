#include "control/daemon/networks.h"

#include "control/util/proc.h"
#include "core/base/choice.h"
#include "core/shared/nodes.h"

#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define ADDRESSES_MAX 128 /* of each family */
#define V6_LINE_BYTES 64

uint16_t networks_identify(int socket_fd)
{
    uint64_t cookie = 0; /* before Linux 5.14, all are taken for one */
    getsockopt(socket_fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return (uint16_t)choice_mix(0, cookie);
}

void networks_survey(struct board *board, int socket_fd, int32_t pid)
{
    uint16_t network = networks_identify(socket_fd);
    struct ifreq interfaces[ADDRESSES_MAX];
    struct ifconf list = {sizeof interfaces, {.ifcu_req = interfaces}};
    size_t count = ioctl(socket_fd, SIOCGIFCONF, &list) ? 0 : list.ifc_len / sizeof *interfaces;
    for (size_t i = 0; i < count; i++) {
        struct address address =
            address_of(&(struct socket_address){.any = interfaces[i].ifr_addr});
        nodes_note_address(board, network, &address);
    }

    /* Each line begins with an address in hexadecimal digits. */
    char table[ADDRESSES_MAX * V6_LINE_BYTES];
    proc_read(pid, "net/if_inet6", table, sizeof table);
    char *rest = NULL;
    for (char *line = strtok_r(table, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        struct address address = {0};
        for (size_t i = 0; i < least(sizeof address.bytes, strlen(line) / 2); i++)
            address.bytes[i] =
                (uint8_t)strtoul((char[]){line[2 * i], line[2 * i + 1], 0}, NULL, 16);
        nodes_note_address(board, network, &address);
    }
}
