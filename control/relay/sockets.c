#include "control/relay/sockets.h"

#include <fcntl.h>
#include <linux/socket.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

struct option {
    int level;
    int name;
};

static const struct option outer_options[] = {
    {SOL_SOCKET, SO_KEEPALIVE},  {SOL_SOCKET, SO_REUSEADDR},  {SOL_SOCKET, SO_REUSEPORT},
    {IPPROTO_IP, IP_TOS},        {SOL_SOCKET, SO_PRIORITY},   {SOL_SOCKET, SO_MARK},
    {IPPROTO_IPV6, IPV6_TCLASS}, {IPPROTO_TCP, TCP_KEEPIDLE}, {IPPROTO_TCP, TCP_KEEPINTVL},
    {IPPROTO_TCP, TCP_KEEPCNT},  {IPPROTO_TCP, TCP_SYNCNT},   {IPPROTO_TCP, TCP_USER_TIMEOUT},
};

/* These change what the socket's own calls do. The first four matter to the relay's. */
static const struct option inner_options[] = {
    {SOL_SOCKET, SO_LINGER},   {SOL_SOCKET, SO_RCVLOWAT},  {SOL_SOCKET, SO_OOBINLINE},
    {IPPROTO_TCP, TCP_CORK},   {SOL_SOCKET, SO_RCVTIMEO},  {SOL_SOCKET, SO_SNDTIMEO},
    {SOL_SOCKET, SO_ZEROCOPY}, {IPPROTO_TCP, TCP_NODELAY}, {IPPROTO_TCP, TCP_NOTSENT_LOWAT},
    {IPPROTO_TCP, TCP_INQ},
};
#define HINDERING_OPTIONS 4

static const struct timeval unset; /* as large as any of them */

int socket_option(int fd, int level, int name)
{
    int value = -1;
    getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

void socket_set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

uint64_t socket_cookie(int fd, int name)
{
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, name, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

struct socket_address socket_own_address(int fd)
{
    struct socket_address address = {.size = sizeof address.storage};
    if (getsockname(fd, &address.any, &address.size) != 0)
        address.size = 0;
    return address;
}

bool socket_blocks(int fd)
{
    return !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

void socket_set_blocking(int fd, bool blocks)
{
    ioctl(fd, FIONBIO, &(int){!blocks});
}

unsigned socket_events(int fd)
{
    struct pollfd entry = {fd, POLLIN | POLLOUT | POLLRDHUP | POLLPRI, 0};
    return poll(&entry, 1, 0) == 1 ? (unsigned)entry.revents : 0;
}

void socket_abort(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

bool socket_disconnect(int fd)
{
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    return connect(fd, &nowhere, sizeof nowhere) == 0;
}

static void copy_options(int from, int to, const struct option *options, size_t count)
{
    for (const struct option *option = options; option < options + count; option++) {
        char value[sizeof unset] = {0};
        socklen_t size = sizeof value;
        if (getsockopt(from, option->level, option->name, value, &size) == 0 &&
            memcmp(value, &unset, size) != 0)
            setsockopt(to, option->level, option->name, value, size);
    }
}

void socket_copy_outer_options(int from, int to)
{
    copy_options(from, to, outer_options, sizeof outer_options / sizeof *outer_options);
    /* A buffer that the program has not set is left to grow. The kernel doubles one that is set. */
    int locks = socket_option(from, SOL_SOCKET, SO_BUF_LOCK);
    if (locks > 0 && (locks & SOCK_SNDBUF_LOCK))
        socket_set_option(to, SOL_SOCKET, SO_SNDBUF,
                          socket_option(from, SOL_SOCKET, SO_SNDBUF) / 2);
    if (locks > 0 && (locks & SOCK_RCVBUF_LOCK))
        socket_set_option(to, SOL_SOCKET, SO_RCVBUF,
                          socket_option(from, SOL_SOCKET, SO_RCVBUF) / 2);
}

void socket_inherit_options(int listener, int to)
{
    socket_copy_outer_options(listener, to);
    copy_options(listener, to, inner_options, sizeof inner_options / sizeof *inner_options);
}

void socket_disinherit_options(int fd)
{
    for (const struct option *option = inner_options; option < inner_options + HINDERING_OPTIONS;
         option++)
        setsockopt(fd, option->level, option->name, &unset, sizeof(struct linger));
}
