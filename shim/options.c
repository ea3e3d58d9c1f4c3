#include "shim/options.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

/* The kernel's memory for TCP is shared by the whole machine, so a process adds only so much. */
#define GROWTH_BYTES (8 << 20)
#define TOTAL_GROWTH_BYTES (256 << 20)

static _Atomic uint64_t total_growth_bytes;

const char *options_obstacle(int level, int name)
{
    if (level == SOL_SOCKET && name == SO_PEEK_OFF)
        return "the program peeks with SO_PEEK_OFF";
    return level == IPPROTO_TCP && name == TCP_ULP ? "the program uses kernel TLS" : NULL;
}

static bool has_upper_layer(int fd)
{
    char name[16] = "";
    REAL(getsockopt)(fd, IPPROTO_TCP, TCP_ULP, name, &(socklen_t){sizeof name});
    return *name;
}

void options_review(struct link *link)
{
    struct conn *conn = link->conn;
    int low_water = kernel_option(conn->fd, SOL_SOCKET, SO_RCVLOWAT);
    link->low_water = low_water > 1 ? (uint32_t)low_water : 1;
    if (kernel_option(conn->fd, SOL_SOCKET, SO_PEEK_OFF) >= 0)
        conn_obstruct(conn, options_obstacle(SOL_SOCKET, SO_PEEK_OFF));
    else if (conn->family != AF_UNIX && has_upper_layer(conn->fd))
        conn_obstruct(conn, options_obstacle(IPPROTO_TCP, TCP_ULP));
    else if (REAL(fcntl64)(conn->fd, F_GETFL) & O_ASYNC)
        conn_obstruct(conn, "the program has the socket send it SIGIO");
}

/* On TCP, setting the mark grows the buffer to hold it, unless the host has fixed its size. It also
 * wakes those who wait, if that much is there. */
static void set_low_water(struct link *link, uint64_t size)
{
    REAL(setsockopt)(link->conn->fd, SOL_SOCKET, SO_RCVLOWAT, &(int){(int)size}, sizeof(int));
}

uint64_t options_grow_input(struct link *link, uint64_t size)
{
    size = least(size, GROWTH_BYTES);
    if (link->conn->family != AF_UNIX && size > 2 * (uint64_t)link->grown_bytes &&
        atomic_load(&total_growth_bytes) < TOTAL_GROWTH_BYTES) {
        atomic_fetch_add(&total_growth_bytes, size - link->grown_bytes);
        link->grown_bytes = (uint32_t)size;
        set_low_water(link, size);
        set_low_water(link, link->low_water);
    }
    /* Only a read tells the peer of the wider window. And while unread input piles up, the kernel
     * delays each acknowledgement by 40 ms unless there is one. */
    if (link->grown_bytes)
        REAL(recv)(link->conn->fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT);
    return (uint64_t)kernel_option(link->conn->fd, SOL_SOCKET, SO_RCVBUF);
}

/* One unread byte keeps all of its packet in memory, so the count of bytes cannot tell. The first
 * figure of SO_MEMINFO is the memory that input takes. */
bool options_input_is_crowded(struct link *link)
{
    int used_bytes = kernel_option(link->conn->fd, SOL_SOCKET, SO_MEMINFO);
    return used_bytes < 0 || used_bytes >= kernel_option(link->conn->fd, SOL_SOCKET, SO_RCVBUF) / 8;
}

void options_forget(struct link *link)
{
    if (link->grown_bytes)
        atomic_fetch_sub(&total_growth_bytes, link->grown_bytes);
}

void options_announce_input(struct link *link)
{
    if (link->conn->family != AF_UNIX)
        set_low_water(link, link->low_water);
}

uint64_t options_quiet_ns(struct link *link)
{
    struct tcp_info info = {0};
    REAL(getsockopt)(link->conn->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_last_data_recv * NS_PER_MS;
}

void options_set_linger(int fd, bool resets)
{
    REAL(setsockopt)(fd, SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0}, sizeof(struct linger));
}
