#include "control/relay/desk.h"

#include "control/relay/accept.h"
#include "control/relay/carry.h"
#include "control/relay/sockets.h"
#include "control/relay/tie.h"
#include "control/relay/tls/trust.h"
#include "control/util/memory.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>

/* Anyone can connect, so one that does not finish is dropped. */
#define PATIENCE_NS (60 * NS_PER_S)
#define STRANGER_PATIENCE_NS (2 * NS_PER_S)
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

struct caller {
    struct watch watch;
    struct alarm deadline;
    struct desk_request request;
    /* A connection that is handed over, while the host has yet to confirm that. */
    struct bridge *bridge;
};

static struct watch listener = {-1, NULL};
static struct alarm accepting;

static void dismiss(struct caller *caller)
{
    if (caller->bridge)
        bridge_give_back(caller->bridge);
    loop_close(&caller->watch);
    loop_set(&caller->deadline, NEVER);
    free(caller);
}

static void on_deadline(struct alarm *alarm)
{
    dismiss(CONTAINER_OF(alarm, struct caller, deadline));
}

static void ignore(struct watch *watch, uint32_t events)
{
    end_note(CONTAINER_OF(watch, struct end, watch), events);
}

/* Takes over `real`. Returns the socket that is to stand in for it, or -1. */
static int prepare(struct caller *caller, struct owner *owner, int real)
{
    struct facade *facade = NULL;
    int near_fd = -1;
    int fd = loop_has_room() ? accept_stand_in(real, socket_option(real, SOL_SOCKET, SO_DOMAIN),
                                               &facade, &near_fd)
                             : -1;
    caller->bridge = fd < 0 ? NULL : bridge_borrow(owner, &caller->request);
    if (!caller->bridge) {
        close(real);
        if (fd < 0)
            return -1;
        close(fd);
        close(near_fd);
        facade_retire(facade);
        return -1;
    }
    socket_set_blocking(fd, socket_blocks(real));
    facade->fd = caller->request.fd;
    facade->local = socket_own_address(real);
    facade->peer.size = facade->local.size;
    getsockopt(real, SOL_SOCKET, SO_PEERNAME, &facade->peer.any, &facade->peer.size);
    const struct endpoints *ends = &caller->bridge->slot->ends;
    if (ends->is_stub) {
        address_set(&facade->peer, &ends->peer);
        address_set_port(&facade->peer, ends->port);
    }
    caller->bridge->facade = facade;
    end_open(bridge_near(caller->bridge), near_fd, ignore);
    end_open(bridge_far(caller->bridge), real, ignore);
    bridge_far(caller->bridge)->is_shared = true;
    return fd;
}

/* Takes over `fd`. Returns the descriptor for the answer, or -1. */
static int serve(struct caller *caller, int fd)
{
    struct ucred peer = {0};
    getsockopt(caller->watch.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct owner *owner = peer.pid ? owner_of_thread(peer.pid) : NULL;
    if (owner)
        owner_follow_exec(owner, peer.pid);
    if (caller->request.errand == ERRAND_HAND_OVER && owner)
        return prepare(caller, owner, fd);
    int copy = caller->request.errand == ERRAND_HAND_OVER
                   ? -1
                   : trust_copy(fd, caller->request.errand, peer.pid, owner);
    close(fd);
    return copy;
}

static void take_over(struct caller *caller)
{
    struct bridge *bridge = caller->bridge;
    caller->bridge = NULL;
    socket_disinherit_options(bridge_far(bridge)->watch.fd);
    bridge_take_over(bridge);
    /* By this a process that inherits the socket finds that the relay has it. */
    if (bridge->has_ledger)
        atomic_store(&tie.board->cookies[bridge->slot_index], bridge->facade->cookie);
    end_note(bridge_near(bridge), socket_events(bridge_near(bridge)->watch.fd));
    end_note(bridge_far(bridge), socket_events(bridge_far(bridge)->watch.fd));
    carry_start(bridge);
}

static void on_caller(struct watch *watch, uint32_t events)
{
    (void)events;
    struct caller *caller = CONTAINER_OF(watch, struct caller, watch);
    struct desk_request request;
    struct parcel parcel;
    ssize_t size =
        recvmsg(watch->fd, parcel_expect(&parcel, &request, sizeof request), MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN)
        return;
    int fd = size > 0 ? parcel_descriptor(&parcel) : -1;
    if (fd >= 0 && !caller->bridge && size == sizeof request &&
        CRYPTO_memcmp(request.secret, tie.tls->desk.secret, sizeof request.secret) == 0) {
        caller->request = request;
        fd = serve(caller, fd);
        sendmsg(watch->fd, parcel_pack(&parcel, "", 1, fd), MSG_NOSIGNAL);
        loop_set(&caller->deadline, loop_now_ns() + PATIENCE_NS);
        size = caller->bridge ? -1 : 0;
    } else if (size == 1 && caller->bridge) {
        take_over(caller);
    }
    if (fd >= 0)
        close(fd);
    if (size >= 0 || !caller->bridge)
        dismiss(caller);
}

static void accept_callers(struct alarm *alarm)
{
    for (int fd; (fd = accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        struct caller *caller = allocate(1, sizeof *caller);
        caller->watch = (struct watch){fd, on_caller};
        caller->deadline.ring = on_deadline;
        loop_watch(&caller->watch, EPOLLIN);
        loop_set(&caller->deadline, loop_now_ns() + STRANGER_PATIENCE_NS);
        on_caller(&caller->watch, EPOLLIN);
    }
    if (errno != EAGAIN)
        loop_set(alarm, loop_now_ns() + ACCEPT_PAUSE_NS);
}

static void on_listener(struct watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    accept_callers(&accepting);
}

void desk_open(int fd)
{
    listener = (struct watch){fd, on_listener};
    accepting.ring = accept_callers;
    loop_watch(&listener, EPOLLIN | EPOLLET);
}

void desk_close(void)
{
    loop_close(&listener);
    loop_set(&accepting, NEVER);
}
