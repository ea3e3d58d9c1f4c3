#include "control/tls/desk_socket.h"

#include <stdlib.h>
#include <unistd.h>

int desk_socket_open(struct desk *desk)
{
    arc4random_buf(&desk->number, sizeof desk->number);
    arc4random_buf(desk->secret, sizeof desk->secret);
    desk->number |= 1;
    desk->user = geteuid();
    struct sockaddr_un address;
    socklen_t size = desk_address(desk, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}
