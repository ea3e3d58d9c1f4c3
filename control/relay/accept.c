#include "control/relay/accept.h"

#include "control/relay/carry.h"
#include "control/relay/loopback.h"
#include "control/relay/parking.h"
#include "control/relay/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define ACCEPT_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define PATIENCE_US 1000

static const char no_loopback[] =
    "the relay has no loopback socket for an accepted connection, which passes untouched";

/* An epoll set of the listeners on which calls are parked. The relay keeps no descriptor of those,
 * which would keep their ports open. An entry is known by the descriptor that added it, so they
 * are all added through one. */
static struct watch listeners;
static int entry_fd;

static int flags_of(struct trap *trap)
{
    return trap->call == CALL_ACCEPT4 ? (int)trap->arguments[3] : 0;
}

/* The listener may block, and a process outside the relay may share it and have been quicker. */
static int accept_without_waiting(int listener, struct socket_address *peer)
{
    bool blocks = socket_blocks(listener);
    if (blocks)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, PATIENCE_US}, {0, PATIENCE_US}}, NULL);
    int fd = accept4(listener, &peer->any, &peer->size, ACCEPT_FLAGS);
    if (blocks)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return fd;
}

/* The program has its socket already, and `near_fd` is joined to that. */
static void relay_one(struct trap *trap, struct facade *facade, int near_fd)
{
    struct socket_address *peer = &facade->peer;
    peer->size = sizeof peer->storage;
    int far_fd = accept_without_waiting(trap->copy, peer);
    facade->local = socket_own_address(far_fd < 0 ? trap->copy : far_fd);
    if (far_fd < 0) /* it looks like a client that reset its connection at once */
        *peer = facade->inner;
    if (trap->arguments[1])
        trap_write(trap, 1, &peer->any, peer->size);
    if (far_fd < 0) {
        socket_abort(near_fd);
        close(near_fd);
        facade_retire(facade);
        return;
    }
    socket_disinherit_options(far_fd);
    struct bridge *bridge = bridge_new(trap->owner, SIDE_SERVER, &facade->local, peer);
    bridge->facade = facade;
    end_open(bridge_near(bridge), near_fd, carry_on_ready);
    end_open(bridge_far(bridge), far_fd, carry_on_ready);
    /* What has arrived is to be there when accept returns. */
    end_note(bridge_far(bridge), socket_events(far_fd));
    carry_start(bridge);
}

int accept_stand_in(int model, int family, struct facade **facade, int *near_fd)
{
    int fd = socket(family, SOCK_STREAM | ACCEPT_FLAGS, 0);
    if (fd < 0)
        return -1;
    socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
    loopback_unpace(fd);
    socket_inherit_options(model, fd);
    *facade = loopback_aim(fd, family, true) == -EINPROGRESS ? facade_open(fd, -1) : NULL;
    *near_fd = *facade ? loopback_join(&(*facade)->inner) : -1;
    if (*near_fd >= 0) {
        loopback_aim(fd, family, true);
        return fd;
    }
    close(fd);
    if (*facade)
        facade_retire(*facade);
    return -1;
}

/* Answers the call, or returns why it cannot. The program gets its descriptor before the client is
 * accepted, so that one that has no room for it leaves the client waiting, as the kernel does. */
static const char *serve(struct trap *trap, int family)
{
    if (!loop_has_room())
        return REASON_NO_DESCRIPTORS;
    struct facade *facade;
    int near_fd;
    int fd = accept_stand_in(trap->copy, family, &facade, &near_fd);
    if (fd < 0)
        return no_loopback;
    socket_set_blocking(fd, !(flags_of(trap) & SOCK_NONBLOCK));
    int number = facade->fd = trap_install(trap, fd, flags_of(trap) & SOCK_CLOEXEC);
    if (number < 0)
        socket_abort(fd);
    close(fd);
    if (number >= 0) {
        relay_one(trap, facade, near_fd);
    } else {
        facade_retire(facade);
        close(near_fd);
    }
    trap_answer(trap, number);
    return NULL;
}

/* Returns whether the call is over. */
static bool serve_parked(struct trap *trap, uint64_t cookie)
{
    if (!trap_is_live(trap))
        return true;
    trap->copy = owner_take(trap->owner, trap->tid, trap_fd(trap));
    if (socket_cookie(trap->copy, SO_COOKIE) != cookie) { /* another thread has closed it */
        trap_answer(trap, -EBADF);
        return true;
    }
    unsigned events = socket_events(trap->copy);
    const char *obstacle =
        events == POLLIN ? serve(trap, socket_option(trap->copy, SOL_SOCKET, SO_DOMAIN)) : NULL;
    trap_close_copy(trap);
    if (obstacle)
        owner_lapse(trap->owner, obstacle);
    if (obstacle || (events & ~POLLIN))
        trap_pass(trap);
    return events != 0;
}

static void on_client(struct watch *watch, uint32_t events)
{
    (void)events;
    struct epoll_event event;
    if (epoll_wait(watch->fd, &event, 1, 0) != 1)
        return;
    for (struct trap *trap;
         (trap = parking_first(event.data.u64)) && serve_parked(trap, event.data.u64);)
        parking_remove(trap);
}

static void park(struct trap *trap)
{
    int listener = trap->copy;
    struct epoll_event event = {EPOLLIN | EPOLLET, {.u64 = socket_cookie(listener, SO_COOKIE)}};
    dup3(listener, entry_fd, O_CLOEXEC);
    epoll_ctl(listeners.fd, EPOLL_CTL_ADD, entry_fd, &event);
    dup3(listeners.fd, entry_fd, O_CLOEXEC);
    parking_add(trap, SO_RCVTIMEO, EAGAIN);
}

const char *accept_attend(struct trap *trap, int family)
{
    int listener = trap->copy;
    if ((flags_of(trap) & ~ACCEPT_FLAGS) || !socket_option(listener, SOL_SOCKET, SO_ACCEPTCONN))
        trap_pass(trap);
    else if (socket_events(listener))
        return serve(trap, family);
    else if (socket_blocks(listener))
        park(trap);
    else
        trap_answer(trap, -EAGAIN);
    return NULL;
}

static void on_alarm(int number)
{
    (void)number;
}

bool accept_open(void)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
    listeners = (struct watch){epoll_create1(EPOLL_CLOEXEC), on_client};
    entry_fd = listeners.fd < 0 ? -1 : fcntl(listeners.fd, F_DUPFD_CLOEXEC, 0);
    if (entry_fd >= 0)
        loop_watch(&listeners, EPOLLIN);
    return entry_fd >= 0;
}
