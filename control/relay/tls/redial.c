#include "control/relay/tls/redial.h"

#include "control/relay/doorway.h"
#include "control/relay/sockets.h"

#include <errno.h>
#include <poll.h>

#define BLANK_LINE 0x0d0a0d0a

static bool is_programs_own(const struct bridge *bridge)
{
    return bridge->facade && bridge->out == DOWN;
}

void redial_prepare(struct redial *redial, struct bridge *bridge)
{
    struct socket_address *server = &redial->server;
    server->size = sizeof server->storage;
    if (bridge->facade)
        *server = is_programs_own(bridge) ? bridge->facade->local : bridge->facade->peer;
    else
        getpeername(bridge->ends[DOWN].watch.fd, &server->any, &server->size);
}

void redial_begin(struct redial *redial, struct bridge *bridge)
{
    struct end *end = &bridge->ends[DOWN];
    int fd = socket(redial->server.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socket_copy_outer_options(end->watch.fd, fd);
    if (is_programs_own(bridge)) {
        /* The program accepts the new connection, and its rules are drawn there. */
        scope_report(
            &bridge->plan.scope, EVENT_NOTICE, NULL,
            "to pass this TLS unopened, the relay dials the program again, which sees that "
            "connection come from this machine");
        scope_abandon_firings(&bridge->plan.scope, NULL);
        bridge->plan.hidden = UINT8_MAX;
        bridge->plan.reads = 0;
        facade_retire(bridge->facade);
        bridge->facade = NULL;
    }
    void (*on_ready)(struct watch *, uint32_t) = end->watch.on_ready;
    end_close(end);
    if (fd < 0) {
        end->error = EMFILE;
        return;
    }
    int error = bridge_dial(bridge, fd, &redial->server);
    end_open(end, fd, on_ready);
    end->is_dialling = true;
    end->error = error;
}

bool redial_advance(struct redial *redial, struct bridge *bridge)
{
    struct end *end = &bridge->ends[DOWN];
    struct text preamble = buffer_text(&bridge->doorway.preamble);
    if (end->error) {
        end->is_dialling = false;
        end->may_read = true;
        return true;
    }
    if (end->is_dialling) {
        if (!(socket_events(end->watch.fd) & POLLOUT))
            return false;
        end->is_dialling = false;
        if (!preamble.size)
            return true;
        end_write(end, &(struct iovec){(void *)preamble.data, preamble.size}, 1,
                  bridge_now_ns(bridge));
    }
    bool is_head = doorway_preamble(bridge) == OPENER_CONNECT;
    for (uint8_t byte; end->may_read && end_read(end, &byte, 1);) {
        redial->last_bytes = redial->last_bytes << 8 | byte;
        if (!is_head || redial->last_bytes == BLANK_LINE)
            return true;
    }
    end->error = end->error ?: end->is_read_out ? ECONNRESET : 0;
    return end->error;
}
