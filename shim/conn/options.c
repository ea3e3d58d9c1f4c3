#include "shim/conn/options.h"

#include "shim/conn/slot.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

/* The kernel's memory for TCP is shared by the whole machine, so a process adds only so much. */
#define GROWTH_BYTES (8 << 20)
#define TOTAL_GROWTH_BYTES (256 << 20)

static _Atomic uint64_t total_growth_bytes;

const char *options_obstacle(int level, int name)
{
    if (level == SOL_SOCKET && name == SO_PEEK_OFF)
        return "the program peeks with SO_PEEK_OFF" USE_RELAY;
    return level == IPPROTO_TCP && name == TCP_ULP ? "the program uses kernel TLS" USE_RELAY : NULL;
}

static bool has_upper_layer(int fd)
{
    char name[16] = "";
    REAL(getsockopt)(fd, IPPROTO_TCP, TCP_ULP, name, &(socklen_t){sizeof name});
    return *name;
}

/* While one holder has raised the kernel's low-water mark, the others find the host's in the
 * slot. */
union raising {
    struct {
        uint32_t host_mark; /* or 0 */
        uint32_t count;
    };
    uint64_t word;
};

static uint32_t host_low_water(struct link *link, union raising *seen)
{
    const _Atomic uint64_t *shared = &conn_slot(link->conn)->low_water;
    int mark;
    do {
        seen->word = atomic_load(shared);
        mark = (int)seen->host_mark ?: kernel_option(link->conn->fd, SOL_SOCKET, SO_RCVLOWAT);
    } while (atomic_load(shared) != seen->word);
    return mark > 1 ? (uint32_t)mark : 1;
}

const char *options_review(struct link *link)
{
    const struct conn *conn = link->conn;
    link->options.low_water = conn->is_unusual ? host_low_water(link, &(union raising){0}) : 1;
    if (!conn->is_unusual)
        return NULL;
    if (kernel_option(conn->fd, SOL_SOCKET, SO_PEEK_OFF) >= 0)
        return options_obstacle(SOL_SOCKET, SO_PEEK_OFF);
    if (conn->family != AF_UNIX && has_upper_layer(conn->fd))
        return options_obstacle(IPPROTO_TCP, TCP_ULP);
    return REAL(fcntl64)(conn->fd, F_GETFL) & O_ASYNC
               ? "the program has the socket send it SIGIO" USE_RELAY
               : NULL;
}

/* On TCP, setting the mark grows the buffer to hold it, unless the host has fixed its size. It also
 * wakes those who wait, if that much is there. */
static void set_low_water(struct link *link, uint64_t size)
{
    REAL(setsockopt)(link->conn->fd, SOL_SOCKET, SO_RCVLOWAT, &(int){(int)size}, sizeof(int));
}

static void raise_low_water_briefly(struct link *link, uint64_t size)
{
    _Atomic uint64_t own = 0;
    _Atomic uint64_t *shared = slot_is_real(link->conn) ? &conn_slot(link->conn)->low_water : &own;
    union raising seen;
    link->options.low_water = host_low_water(link, &seen);
    union raising mine = {{link->options.low_water, seen.count + 1}};
    if (seen.host_mark || !atomic_compare_exchange_strong(shared, &seen.word, mine.word))
        return; /* another is at it */
    set_low_water(link, size);
    set_low_water(link, mine.host_mark);
    mine.host_mark = 0;
    atomic_store(shared, mine.word);
}

uint64_t options_grow_input(struct link *link, uint64_t size)
{
    size = least(size, GROWTH_BYTES);
    if (link->conn->family != AF_UNIX && size > 2 * (uint64_t)link->options.grown_bytes &&
        atomic_load(&total_growth_bytes) < TOTAL_GROWTH_BYTES) {
        atomic_fetch_add(&total_growth_bytes, size - link->options.grown_bytes);
        link->options.grown_bytes = (uint32_t)size;
        raise_low_water_briefly(link, size);
    }
    /* Only a read tells the peer of the wider window. And while unread input piles up, the kernel
     * delays each acknowledgement by 40 ms unless there is one. */
    if (link->options.grown_bytes)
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
    if (link->options.grown_bytes)
        atomic_fetch_sub(&total_growth_bytes, link->options.grown_bytes);
}

void options_announce_input(struct link *link)
{
    if (link->conn->family != AF_UNIX)
        set_low_water(link, host_low_water(link, &(union raising){0}));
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
