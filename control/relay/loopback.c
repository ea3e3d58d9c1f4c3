#include "control/relay/loopback.h"

#include "control/relay/sockets.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#define WINDOW_BYTES (512 << 10) /* enough for loopback; left alone, it would grow to megabytes */

struct place {
    int family;
    struct address host;
    int level; /* of the option that drops packets with fewer hops left */
    int hops_option;
    int pit_fd;
    int closed_fd;
    uint16_t pit_port;
    uint16_t closed_port;
};

static struct place v4 = {
    AF_INET, {{[10] = 0xff, 0xff, 127, 0, 0, 1}}, IPPROTO_IP, IP_MINTTL, -1, -1, 0, 0};
static struct place v6 = {AF_INET6, {{[15] = 1}}, IPPROTO_IPV6, IPV6_MINHOPCOUNT, -1, -1, 0, 0};

static uint64_t own_namespace;
static int diagnosis_fd = -1;

static struct socket_address address_at(int family, const struct address *host, uint16_t port)
{
    struct socket_address address = {.storage.ss_family = (sa_family_t)family};
    address.size = family == AF_INET ? sizeof address.v4 : sizeof address.v6;
    address_set(&address, host);
    address_set_port(&address, port);
    return address;
}

static int open_bound(const struct place *place, uint16_t port, bool is_shared)
{
    int fd = socket(place->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct socket_address address = address_at(place->family, &place->host, port);
    if (fd < 0)
        return -1;
    /* With this set at the bind, the kernel could choose a port that another relay has. */
    socket_set_option(fd, SOL_SOCKET, SO_REUSEPORT, is_shared && port);
    if (bind(fd, &address.any, address.size) != 0) {
        close(fd);
        return -1;
    }
    if (is_shared && !port)
        socket_set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
    return fd;
}

static uint16_t port_of(int fd)
{
    struct socket_address address = socket_own_address(fd);
    return address_port(&address);
}

static bool open_place(struct place *place)
{
    place->pit_fd = open_bound(place, 0, true);
    place->closed_fd = place->pit_fd < 0 ? -1 : open_bound(place, 0, false);
    if (place->closed_fd < 0)
        return false;
    socket_set_option(place->pit_fd, place->level, place->hops_option, MOST_HOPS);
    place->pit_port = port_of(place->pit_fd);
    place->closed_port = port_of(place->closed_fd);
    return listen(place->pit_fd, 1) == 0;
}

bool loopback_open(void)
{
    if (!open_place(&v4))
        return false;
    open_place(&v6);
    own_namespace = socket_cookie(v4.pit_fd, SO_NETNS_COOKIE);
    diagnosis_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return true;
}

void loopback_close(void)
{
    int *fds[] = {&v4.pit_fd, &v4.closed_fd, &v6.pit_fd, &v6.closed_fd, &diagnosis_fd};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++) {
        if (*fds[i] >= 0)
            close(*fds[i]);
        *fds[i] = -1;
    }
}

enum loopback_health loopback_test(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_aimed = loopback_aim(fd, AF_INET, true) == -EINPROGRESS;
    struct socket_address inner = socket_own_address(fd);
    bool is_seen = is_aimed && loopback_is_held(&inner, socket_cookie(fd, SO_COOKIE));
    close(fd);
    return is_seen ? LOOPBACK_WORKS : is_aimed ? LOOPBACK_UNSEEN : LOOPBACK_DOWN;
}

bool loopback_reaches(int fd)
{
    return socket_cookie(fd, SO_NETNS_COOKIE) == own_namespace;
}

/* O_NONBLOCK is the program's too, so it is put back. */
static int dial(int fd, int family, const struct address *host, uint16_t port)
{
    struct socket_address target = address_at(family, host, port);
    bool blocks = socket_blocks(fd);
    if (blocks)
        socket_set_blocking(fd, false);
    int result = connect(fd, &target.any, target.size) == 0 ? 0 : -errno;
    if (blocks)
        socket_set_blocking(fd, true);
    return result;
}

int loopback_aim(int fd, int family, bool is_v4)
{
    const struct place *place = is_v4 ? &v4 : &v6;
    return place->pit_port ? dial(fd, family, &place->host, place->pit_port) : -ENETUNREACH;
}

void loopback_refuse(int fd, int family, bool is_v4)
{
    const struct place *place = is_v4 ? &v4 : &v6;
    if (socket_disconnect(fd))
        dial(fd, family, &place->host, place->closed_port);
}

void loopback_unpace(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}

int loopback_join(const struct socket_address *inner)
{
    struct address host = address_of(inner);
    const struct place *place = address_is_v4(&host) ? &v4 : &v6;
    int fd = open_bound(place, place->pit_port, true);
    socket_set_option(fd, SOL_SOCKET, SO_RCVBUF, WINDOW_BYTES / 2);
    loopback_unpace(fd);
    if (fd < 0 || dial(fd, place->family, &host, address_port(inner)) == -EINPROGRESS)
        return fd;
    close(fd);
    return -1;
}

bool loopback_is_held(const struct socket_address *inner, uint64_t cookie)
{
    struct address host = address_of(inner);
    const struct place *place = address_is_v4(&host) ? &v4 : &v6;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
        {.sdiag_family = (uint8_t)place->family,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = htons(address_port(inner)),
                .idiag_dport = htons(place->pit_port),
                .idiag_cookie = {(uint32_t)cookie, (uint32_t)(cookie >> 32)}}},
    };
    size_t start = place == &v4 ? sizeof host - sizeof(struct in_addr) : 0;
    memcpy(request.body.id.idiag_src, host.bytes + start, sizeof host - start);
    memcpy(request.body.id.idiag_dst, place->host.bytes + start, sizeof host - start);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    return send(diagnosis_fd, &request, sizeof request, 0) > 0 &&
           recv(diagnosis_fd, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
           reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.body.idiag_inode;
}
