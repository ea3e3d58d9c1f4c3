#include "control/proxy/pair.h"

#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <errno.h>
#include <event2/event.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define READ_BYTES (64 * 1024)
#define READS_PER_TURN 16
/* A reset waits for the bytes before it, but not for a peer that has stopped reading. */
#define RESET_POLL_NS 2000000ULL
#define RESET_PATIENCE_NS 1000000000ULL

/* A socket, and the state of the bytes that come out of it. */
struct end {
    int fd;
    struct event *ready; /* edge-triggered, so that a reset is heard even while not reading */
    bool may_read;
    bool ended; /* read to its end */
    int error;
    char *held; /* read, but not yet taken by the other end */
    size_t held_offset;
    size_t held_bytes;
};

struct socket_pair {
    struct event_base *base;
    struct upstream *upstream;
    const struct addrinfo *dialling; /* NULL once connected */
    struct end client;
    struct end server;
    struct event *timer;
    uint64_t give_up_ns; /* nonzero while a reset waits */
    int unsent_bytes;    /* ahead of that reset, when last looked at */
};

static void on_ready(evutil_socket_t fd, short what, void *context);

static void end_open(struct socket_pair *pair, struct end *end, int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    *end = (struct end){.fd = fd};
    end->ready =
        must(event_new(pair->base, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_ready, pair));
    event_add(end->ready, NULL);
}

static void end_close(struct end *end, bool reset)
{
    if (!end->ready)
        return;
    event_free(end->ready);
    if (reset)
        setsockopt(end->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(end->fd);
    free(end->held);
    *end = (struct end){.fd = -1};
}

static void pair_close(struct socket_pair *pair, bool reset)
{
    end_close(&pair->client, reset);
    end_close(&pair->server, reset);
    event_free(pair->timer);
    free(pair);
}

static void come_back_in(struct socket_pair *pair, uint64_t wait_ns)
{
    struct timeval wait = clock_timeval(wait_ns);
    evtimer_add(pair->timer, &wait);
}

static int take_error(int fd)
{
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}

/* How many of the bytes `to` has taken. */
static size_t give(struct end *to, const char *data, size_t size)
{
    size_t given = 0;
    while (given < size) {
        ssize_t sent = send(to->fd, data + given, size - given, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            to->error = errno;
        if (sent < 0)
            break;
        given += (size_t)sent;
    }
    return given;
}

static void give_held(struct end *from, struct end *to)
{
    size_t given = give(to, from->held + from->held_offset, from->held_bytes);
    from->held_offset += given;
    from->held_bytes -= given;
    if (!from->held_bytes) {
        free(from->held);
        from->held = NULL;
    }
}

static void read_and_give(struct end *from, struct end *to)
{
    static char buffer[READ_BYTES];
    ssize_t size = recv(from->fd, buffer, sizeof buffer, 0);
    if (size > 0) {
        size_t given = give(to, buffer, (size_t)size);
        from->held_offset = 0;
        from->held_bytes = (size_t)size - given;
        if (from->held_bytes)
            from->held = memcpy(must(malloc(from->held_bytes)), buffer + given, from->held_bytes);
    } else if (size < 0 && errno == EAGAIN) {
        from->may_read = false;
    } else {
        from->ended = true;
        if (size < 0 && !from->error)
            from->error = errno;
        /* An error is reported once, and reads as end of file after that. EPIPE alone means that a
         * real FIN came before the reset. */
        if (!from->error || from->error == EPIPE)
            shutdown(to->fd, SHUT_WR);
    }
}

/* True if there is more to move, once other links have had their turn. */
static bool move_bytes(struct end *from, struct end *to)
{
    if (from->held && !to->error)
        give_held(from, to);
    for (int reads = 0; from->may_read && !from->ended && !from->held && !to->error; reads++) {
        if (reads == READS_PER_TURN)
            return true;
        read_and_give(from, to);
    }
    return false;
}

/* Closing with a reset discards what the kernel has not sent. */
static void pass_reset_on(struct socket_pair *pair, struct end *broken, struct end *other)
{
    int unsent_bytes = 0;
    ioctl(other->fd, SIOCOUTQNSD, &unsent_bytes);
    bool settled = pair->give_up_ns && unsent_bytes == pair->unsent_bytes;
    bool delivered = broken->ended && !unsent_bytes;
    if (other->error || (settled && (delivered || clock_now_ns() >= pair->give_up_ns))) {
        pair_close(pair, true);
        return;
    }
    if (!settled)
        pair->give_up_ns = clock_now_ns() + RESET_PATIENCE_NS;
    pair->unsent_bytes = unsent_bytes;
    broken->may_read = true;
    come_back_in(pair, RESET_POLL_NS);
}

static void advance(struct socket_pair *pair)
{
    bool more_up = move_bytes(&pair->client, &pair->server);
    bool more_down = move_bytes(&pair->server, &pair->client);
    if (more_up || more_down)
        come_back_in(pair, 0);
    else if (pair->client.error)
        pass_reset_on(pair, &pair->client, &pair->server);
    else if (pair->server.error)
        pass_reset_on(pair, &pair->server, &pair->client);
    else if (pair->client.ended && pair->server.ended)
        pair_close(pair, false);
}

/* Starts on the next address that can be tried. `error` is why the one before failed. */
static void dial(struct socket_pair *pair, const struct addrinfo *address, int error)
{
    for (; address; address = address->ai_next) {
        int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd >= 0 &&
            (connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)) {
            pair->dialling = address;
            end_open(pair, &pair->server, fd);
            return;
        }
        error = errno;
        if (fd >= 0)
            close(fd);
    }
    if (error != pair->upstream->last_error)
        message("cannot reach %s: %s; resetting its clients", pair->upstream->name,
                strerror(error));
    pair->upstream->last_error = error;
    pair_close(pair, true);
}

static void finish_dialling(struct socket_pair *pair)
{
    /* These two can only follow a handshake, so there may be bytes to read before them. */
    int error = take_error(pair->server.fd);
    if (error && error != ECONNRESET && error != EPIPE) {
        end_close(&pair->server, false);
        dial(pair, pair->dialling->ai_next, error);
        return;
    }
    pair->server.error = error;
    pair->dialling = NULL;
    pair->upstream->last_error = 0;
    advance(pair);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct socket_pair *pair = context;
    struct end *end = fd == pair->client.fd ? &pair->client : &pair->server;
    if (what & EV_READ)
        end->may_read = true;
    if (pair->dialling) {
        if (end == &pair->server)
            finish_dialling(pair);
        return;
    }
    if ((what & EV_READ) && (end->ended || end->held) && !end->error)
        end->error = take_error(fd);
    advance(pair);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    advance(context);
}

void pair_open(struct event_base *base, int client_fd, struct upstream *upstream)
{
    struct socket_pair *pair = allocate(1, sizeof *pair);
    pair->base = base;
    pair->upstream = upstream;
    pair->timer = must(evtimer_new(base, on_timer, pair));
    end_open(pair, &pair->client, client_fd);
    dial(pair, upstream->addresses, 0);
}
