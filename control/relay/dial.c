#include "control/relay/dial.h"

#include "control/daemon/reach.h"
#include "control/relay/carry.h"
#include "control/relay/finish.h"
#include "control/relay/loopback.h"
#include "control/relay/parking.h"
#include "control/relay/sockets.h"
#include "core/stream/opening.h"

#include <errno.h>
#include <unistd.h>

/* How soon a dial that the program has given up is dropped. */
#define REVIEW_NS (100 * NS_PER_MS)

static bool is_v4(const struct socket_address *address)
{
    struct address host = address_of(address);
    return address_is_v4(&host);
}

static bool is_unspecified(const struct socket_address *address)
{
    return address->any.sa_family == AF_INET ? !address->v4.sin_addr.s_addr
                                             : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

/* A duplicate of the program's socket, or -1. The relay keeps none between calls. */
static int take_socket(const struct bridge *bridge)
{
    const struct facade *facade = bridge->facade;
    int copy =
        reach_take_socket(bridge->owner->pidfd.fd, bridge->owner->pid, facade->fd, facade->cookie);
    return copy < 0 ? -1 : copy;
}

/* Ends a call that has waited for the outcome. A second connect takes that from the socket, as a
 * blocking one does. A send that dials makes its own, and then sends. */
static void give_outcome(struct trap *trap, const struct facade *facade)
{
    if (trap->call == CALL_FAST_OPEN && !facade->error) {
        trap_pass(trap);
        return;
    }
    if (trap->copy >= 0)
        loopback_aim(trap->copy, facade->inner.any.sa_family, is_v4(&facade->inner));
    trap_answer(trap, -facade->error);
}

/* Takes over `copy`. */
static void wake_parked(const struct facade *facade, int copy)
{
    for (struct trap *trap; (trap = parking_first(facade->cookie)); copy = -1) {
        trap->copy = copy;
        give_outcome(trap, facade);
        parking_remove(trap);
    }
    if (copy >= 0)
        close(copy);
}

/* A refusal takes two steps, so it is made only while the program waits in its call. Otherwise the
 * socket is reset, in one. */
static void fail(struct bridge *bridge, int copy, int error, bool is_in_call)
{
    struct facade *facade = bridge->facade;
    facade->error = error;
    if (copy < 0) { /* it has gone to a process that the relay does not know */
        int fd = loopback_join(&facade->inner);
        socket_abort(fd);
        close(fd);
    } else if (is_in_call) {
        loopback_refuse(copy, facade->inner.any.sa_family, is_v4(&facade->inner));
    } else {
        facade->owes_outcome = shutdown(copy, SHUT_RDWR) == 0;
    }
    bridge_close(bridge);
}

/* Returns 0, or else a negative errno. */
static int join(struct bridge *bridge)
{
    struct facade *facade = bridge->facade;
    int near_fd = loopback_join(&facade->inner);
    if (near_fd < 0)
        return -EADDRNOTAVAIL;
    int far_fd = bridge_far(bridge)->watch.fd;
    facade->local = socket_own_address(far_fd);
    /* Unlike getpeername, this works after a reset. */
    if (!bridge->plan.scope.ends.is_stub)
        getsockopt(far_fd, SOL_SOCKET, SO_PEERNAME, &facade->peer.any, &facade->peer.size);
    end_open(bridge_near(bridge), near_fd, carry_on_ready);
    bridge_establish(bridge, &facade->local);
    return 0;
}

/* Gives a held dial the address that the kernel's own would have. */
static void foresee_local(struct bridge *bridge)
{
    struct facade *facade = bridge->facade;
    int far_fd = bridge_far(bridge)->watch.fd;
    if (!address_port(&facade->local) && bind(far_fd, &facade->local.any, facade->local.size) == 0)
        facade->local = socket_own_address(far_fd);
    /* Connecting a datagram socket finds the route, and sends nothing. */
    int fd = is_unspecified(&facade->local)
                 ? socket(facade->peer.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)
                 : -1;
    if (fd < 0)
        return;
    if (connect(fd, &facade->peer.any, facade->peer.size) == 0) {
        uint16_t port = address_port(&facade->local);
        facade->local = socket_own_address(fd);
        address_set_port(&facade->local, port);
    }
    close(fd);
}

static struct socket_address loop_back(int fd, const struct socket_address *target)
{
    struct socket_address own = socket_own_address(fd);
    opening_loop_back(&own, target);
    return !address_port(&own) && bind(fd, &own.any, own.size) == 0 ? socket_own_address(fd) : own;
}

/* Dials the real address unless a rule holds that back. Returns -EINPROGRESS, or else the error
 * that the kernel gave at once. */
static int release(struct bridge *bridge, struct dial_verdict *verdict)
{
    struct end *far = bridge_far(bridge);
    struct facade *facade = bridge->facade;
    *verdict = far->is_dialling ? (struct dial_verdict){0} : opening_judge(&bridge->plan);
    if (far->is_dialling || verdict->error || verdict->due_ns > bridge_now_ns(bridge))
        return -EINPROGRESS;
    opening_redirect(&bridge->plan, &facade->peer);
    struct socket_address target =
        bridge->plan.scope.ends.is_stub ? loop_back(far->watch.fd, &facade->peer) : facade->peer;
    int error = bridge_dial(bridge, far->watch.fd, &target);
    if (error)
        return -error;
    far->is_dialling = true;
    facade->local = socket_own_address(far->watch.fd);
    return -EINPROGRESS;
}

/* Joins the two sockets if the dial has succeeded. Returns its outcome as connect would, or sets
 * the alarm and returns -EINPROGRESS. */
static int judge(struct bridge *bridge, const struct dial_verdict *verdict)
{
    struct end *far = bridge_far(bridge);
    uint64_t now_ns = bridge_now_ns(bridge);
    if (far->is_dialling && socket_events(far->watch.fd))
        return -end_finish_dial(far) ?: join(bridge);
    if (!far->is_dialling && verdict->due_ns <= now_ns)
        return -verdict->error;
    bridge_tidy(bridge);
    loop_set(&bridge->alarm, least(least(now_ns + REVIEW_NS, bridge->plan.next_edge_ns),
                                   far->is_dialling ? NEVER : verdict->due_ns));
    return -EINPROGRESS;
}

static void advance(struct bridge *bridge)
{
    struct facade *facade = bridge->facade;
    /* It has been closed or shut down, or its own timeout has run out. */
    if (!facade_is_held(facade) || finish_has_begun()) {
        if (facade_find(facade->cookie) == facade && parking_first(facade->cookie)) {
            facade->error = ETIMEDOUT;
            wake_parked(facade, -1);
        }
        bridge_close(bridge);
        return;
    }
    bridge_refresh(bridge);
    struct dial_verdict verdict;
    int outcome = release(bridge, &verdict);
    if (outcome == -EINPROGRESS && (outcome = judge(bridge, &verdict)) == -EINPROGRESS)
        return;
    bool is_in_call = parking_first(facade->cookie);
    int copy = outcome || is_in_call ? take_socket(bridge) : -1;
    if (outcome)
        fail(bridge, copy, -outcome, is_in_call);
    wake_parked(facade, copy);
    if (!outcome)
        carry_start(bridge);
}

static void on_alarm(struct alarm *alarm)
{
    advance(CONTAINER_OF(alarm, struct bridge, alarm));
}

static void on_dialled(struct watch *watch, uint32_t events)
{
    struct end *far = CONTAINER_OF(watch, struct end, watch);
    if (!far->is_dialling)
        return;
    end_note(far, events & ~(uint32_t)EPOLLERR);
    advance(far->bridge);
}

/* The relay's own socket for the dial, bound as the program's was, or -1. */
static int open_far_socket(int copy, const struct socket_address *bound)
{
    int fd = socket(bound->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    socket_copy_outer_options(copy, fd);
    if (!address_port(bound) && is_unspecified(bound))
        return fd;
    int reuses = socket_option(copy, SOL_SOCKET, SO_REUSEADDR);
    socket_set_option(copy, SOL_SOCKET, SO_REUSEADDR, true);
    socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    bool is_bound = bind(fd, &bound->any, bound->size) == 0;
    socket_set_option(copy, SOL_SOCKET, SO_REUSEADDR, reuses);
    if (is_bound)
        return fd;
    close(fd);
    return -1;
}

/* The program's socket is aimed, and `far_fd` is not yet connected. */
static void begin(struct trap *trap, int far_fd, const struct socket_address *bound,
                  const struct socket_address *target)
{
    struct facade *facade = facade_open(trap->copy, trap_fd(trap));
    facade->local = *bound;
    facade->peer = *target;
    facade->peer.size = bound->size;
    struct bridge *bridge = bridge_new(trap->owner, SIDE_CLIENT, bound, target);
    bridge->facade = facade;
    bridge->alarm.ring = on_alarm;
    end_open(bridge_far(bridge), far_fd, on_dialled);

    struct dial_verdict verdict;
    int result = release(bridge, &verdict);
    int outcome = result == -EINPROGRESS ? judge(bridge, &verdict) : result;
    bool blocks = socket_blocks(trap->copy);
    if (outcome == -EINPROGRESS && !bridge_far(bridge)->is_dialling)
        foresee_local(bridge);
    if (outcome && outcome != -EINPROGRESS)
        fail(bridge, trap->copy, -outcome, true);

    if (outcome == -EINPROGRESS && blocks)
        parking_add(trap, SO_SNDTIMEO, EINPROGRESS);
    else if (blocks || result != -EINPROGRESS)
        give_outcome(trap, facade);
    else
        trap_answer(trap, -EINPROGRESS);
    if (!outcome)
        carry_start(bridge);
}

/* The socket has dialled before, and `result` is what the kernel says to a second try. */
static void repeat(struct trap *trap, const struct facade *facade, int result)
{
    if (result == -EALREADY && !facade)
        trap_pass(trap);
    else if (result == -EALREADY && socket_blocks(trap->copy))
        parking_add(trap, SO_SNDTIMEO, EALREADY);
    else if (facade && facade->error && (result == -ECONNREFUSED || result == -ECONNRESET))
        trap_answer(trap, -facade->error);
    else
        trap_answer(trap, result);
}

static bool tells_of_earlier_dial(int result)
{
    return !result || result == -EALREADY || result == -EISCONN || result == -ECONNREFUSED ||
           result == -ECONNRESET || result == -ECONNABORTED || result == -EPIPE ||
           result == -ETIMEDOUT || result == -EHOSTUNREACH;
}

/* After a dial has ended, getsockname still shows the port that the kernel has taken back. Only the
 * next dial tells whether the socket has it. */
static bool has_port(int aimed_fd, uint16_t port)
{
    struct socket_address own = socket_own_address(aimed_fd);
    return address_port(&own) == port;
}

static const char *obstacle_of(int copy)
{
    char device[16];
    socklen_t size = sizeof device;
    if (!loopback_reaches(copy))
        return "the process dials from another network namespace, where it has no faults; run snag "
               "in there";
    if (socket_option(copy, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP)
        return "the process dials with Multipath TCP, which the relay passes untouched";
    if (getsockopt(copy, SOL_SOCKET, SO_BINDTODEVICE, device, &size) == 0 && size)
        return "the process dials from a socket that is bound to a device, which the relay passes "
               "untouched";
    if (socket_option(copy, IPPROTO_IP, IP_TTL) == MOST_HOPS ||
        socket_option(copy, IPPROTO_IPV6, IPV6_UNICAST_HOPS) == MOST_HOPS)
        return "the process dials with a hop limit of 255, which the relay passes untouched";
    return NULL;
}

const char *dial_attend(struct trap *trap, int family)
{
    int copy = trap->copy;
    uint64_t cookie = socket_cookie(copy, SO_COOKIE);
    struct facade *facade = facade_find(cookie);
    struct socket_address target;
    bool is_readable = trap_read_address(trap, &target);
    bool only_sends = trap->call == CALL_FAST_OPEN && facade && !facade->error;
    if (!is_readable || !address_is_whole(&target, family) || only_sends) {
        if (is_readable && target.any.sa_family == AF_UNSPEC)
            facade_forget(cookie);
        trap_pass(trap);
        return NULL;
    }
    if (facade && facade->owes_outcome) {
        facade->owes_outcome = false;
        repeat(trap, facade, -socket_option(copy, SOL_SOCKET, SO_ERROR) ?: -ECONNABORTED);
        return NULL;
    }
    const char *obstacle = obstacle_of(copy);
    if (obstacle)
        return obstacle;

    struct socket_address bound = socket_own_address(copy);
    int result = loopback_aim(copy, family, is_v4(&target));
    if (tells_of_earlier_dial(result)) {
        repeat(trap, facade, result);
        return NULL;
    }
    if (address_port(&bound) && !has_port(copy, address_port(&bound)))
        address_set_port(&bound, 0);
    int far_fd = result == -EINPROGRESS && loop_has_room() ? open_far_socket(copy, &bound) : -1;
    if (far_fd >= 0) {
        begin(trap, far_fd, &bound, &target);
        return NULL;
    }
    if (result == -EINPROGRESS) {
        loopback_refuse(copy, family, is_v4(&target));
        loopback_aim(copy, family, is_v4(&target));
    }
    facade_forget(cookie);
    return loop_has_room() ? "a socket of the process cannot be joined to the relay over loopback, "
                             "so it passes untouched"
                           : REASON_NO_DESCRIPTORS;
}
