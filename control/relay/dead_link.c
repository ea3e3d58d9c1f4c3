#include "control/relay/dead_link.h"

#include "control/daemon/deafness.h"
#include "control/relay/finish.h"
#include "control/relay/http2/gateway.h"
#include "control/relay/review.h"
#include "control/relay/sockets.h"
#include "core/stream/closing.h"

#include <netinet/tcp.h>

#define CLOSE_POLL_NS (100 * NS_PER_MS)

/* Timers of the relay's own would end the connection before the program's do. */
static void deafen(struct end *end)
{
    socket_set_option(end->watch.fd, SOL_SOCKET, SO_KEEPALIVE, false);
    socket_set_option(end->watch.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    deafness_set(end->watch.fd, true);
    end->is_deaf = true;
}

/* A reset may have been dropped meanwhile, and only a probe finds that the other socket has gone.
 */
static void revive(struct end *end)
{
    if (!end->is_deaf)
        return;
    end->is_deaf = false;
    deafness_set(end->watch.fd, false);
    if (end == bridge_near(end->bridge) && end->bridge->facade)
        socket_set_option(end->watch.fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    if (end == bridge_near(end->bridge) || !end->bridge->facade)
        socket_set_option(end->watch.fd, SOL_SOCKET, SO_KEEPALIVE, true);
}

static bool can_begin(const struct bridge *bridge, enum direction direction)
{
    return !flow_stream(bridge->flow, direction)->queue.ready_bytes &&
           deafness_can_begin(bridge->ends[!direction].watch.fd);
}

uint64_t dead_link_advance(struct bridge *bridge)
{
    struct end *near = bridge_near(bridge);
    struct end *far = bridge_far(bridge);
    uint64_t now_ns = bridge_now_ns(bridge);
    if (!bridge->flow || !(flow_is_dead(bridge->flow) ||
                           (bridge->gateway && gateway_has_dead_stream(bridge->gateway)))) {
        bridge->review.has_copied_options &= !far->is_deaf;
        bridge->dead_since_ns = 0;
        revive(near);
        revive(far);
        return NEVER;
    }
    bridge->dead_since_ns = bridge->dead_since_ns ?: now_ns;
    if (!far->is_deaf) {
        if (near->is_dialling || (now_ns < bridge->dead_since_ns + DEAF_PATIENCE_NS &&
                                  !(can_begin(bridge, UP) && can_begin(bridge, DOWN))))
            return now_ns + RESET_POLL_NS;
        review_options(bridge);
        deafen(near);
        deafen(far);
    }
    /* The program's close was dropped too. What it had sent now waits in the flow. */
    if (near->is_deaf &&
        (bridge->facade ? !facade_is_held(bridge->facade) : finish_is_draining(bridge)))
        revive(near);
    return near->is_deaf ? now_ns + CLOSE_POLL_NS : NEVER;
}
