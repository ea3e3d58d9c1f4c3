#include "control/relay/supervisor.h"

#include "control/relay/accept.h"
#include "control/relay/dial.h"
#include "control/relay/facade.h"
#include "control/relay/resolvers.h"
#include "control/relay/sockets.h"
#include "control/relay/tie.h"
#include "control/relay/unix_use.h"
#include "core/shared/attach.h"
#include "core/shared/nodes.h"

#include <errno.h>
#include <sys/stat.h>

static void tell_address(struct trap *trap)
{
    const struct facade *facade = facade_find(socket_cookie(trap->copy, SO_COOKIE));
    struct sockaddr peer;
    if (!facade) {
        owner_notice_stray(trap->owner, trap->copy);
        trap_pass(trap);
    } else if (trap->call == CALL_OWN_NAME) {
        trap_answer(trap, trap_write(trap, 1, &facade->local.any, facade->local.size));
    } else if (getpeername(trap->copy, &peer, &(socklen_t){sizeof peer}) != 0) {
        trap_answer(trap, -errno);
    } else {
        trap_answer(trap, trap_write(trap, 1, &facade->peer.any, facade->peer.size));
    }
}

/* The socket of a dial that has failed was refused or reset, whatever became of the real one. */
static void tell_error(struct trap *trap)
{
    const struct facade *facade = facade_find(socket_cookie(trap->copy, SO_COOKIE));
    if (!facade || (int)trap->arguments[1] != SOL_SOCKET || (int)trap->arguments[2] != SO_ERROR) {
        trap_pass(trap);
        return;
    }
    int error = socket_option(trap->copy, SOL_SOCKET, SO_ERROR);
    if (error && facade->error)
        error = facade->error;
    trap_answer(trap, trap_write(trap, 3, &error, sizeof error));
}

static bool is_dial(const struct trap *trap)
{
    return trap->call == CALL_CONNECT || trap->call == CALL_FAST_OPEN;
}

static void note_unix_use(struct trap *trap)
{
    struct socket_address server = socket_own_address(trap->copy);
    if (!is_dial(trap))
        unix_use_note(trap->owner, SIDE_SERVER, &server);
    else if (trap_read_address(trap, &server))
        unix_use_note(trap->owner, SIDE_CLIENT, &server);
}

/* Returns why the connection passes untouched, if it does. */
static const char *open_connection(struct trap *trap)
{
    int family = socket_option(trap->copy, SOL_SOCKET, SO_DOMAIN);
    int protocol = socket_option(trap->copy, SOL_SOCKET, SO_PROTOCOL);
    bool is_stream = socket_option(trap->copy, SOL_SOCKET, SO_TYPE) == SOCK_STREAM;
    if (is_stream)
        owner_follow_exec(trap->owner, trap->tid);
    if (is_dial(trap) && (family == AF_INET || family == AF_INET6))
        resolvers_note_dial(trap->owner, trap->tid);
    if (!is_stream || (family != AF_INET && family != AF_INET6) ||
        (protocol != IPPROTO_TCP && protocol != IPPROTO_MPTCP)) {
        if (is_stream && family == AF_UNIX)
            note_unix_use(trap);
        trap_pass(trap);
        return NULL;
    }
    return is_dial(trap) ? dial_attend(trap, family) : accept_attend(trap, family);
}

static const char *attend(struct trap *trap)
{
    int copy = owner_take(trap->owner, trap->tid, trap_fd(trap));
    trap->copy = copy < 0 ? -1 : copy;
    if (copy == -EBADF || (copy < 0 && !trap_is_live(trap))) {
        trap_pass(trap);
        return NULL;
    }
    if (copy == -EMFILE)
        return REASON_NO_DESCRIPTORS;
    if (copy < 0)
        return copy == -ESRCH ? "the main thread has ended, after which the relay needs Linux 6.9: "
                                "the process has no more faults"
                              : "the process is not dumpable, or has another user, so it has no "
                                "faults unless snag has CAP_SYS_PTRACE";
    const char *obstacle = NULL;
    if (trap->call == CALL_OWN_NAME || trap->call == CALL_PEER_NAME)
        tell_address(trap);
    else if (trap->call == CALL_SOCKET_ERROR)
        tell_error(trap);
    else
        obstacle = open_connection(trap);
    return obstacle;
}

static void tell_of_enclosure(struct trap *trap)
{
    struct stat status;
    if (tie.tls && trap->arguments[3])
        trap_write(trap, 3, &tie.tls->desk, sizeof tie.tls->desk);
    trap_answer(trap, enclosure_tag(stat(tie.socket_path, &status) == 0 ? status.st_ino : 0));
}

static void note_listener(struct trap *trap)
{
    int copy = owner_take(trap->owner, trap->tid, trap_fd(trap));
    if (copy < 0)
        return;
    trap->copy = copy;
    struct socket_address own = socket_own_address(copy);
    /* It is the call that picks the port of a socket that is not bound. */
    if (own.any.sa_family != AF_UNIX && !address_port(&own) &&
        listen(copy, (int)trap->arguments[1]) == 0)
        own = socket_own_address(copy);
    owner_show_listener(trap->owner, &own);
}

static void on_trap(struct watch *watch, uint32_t events)
{
    struct trap trap;
    if (!(events & EPOLLIN)) { /* no process is left under the filter */
        loop_close(watch);
        return;
    }
    if (!trap_receive(&trap))
        return;
    if (trap.call == CALL_SOCKET_ERROR && trap_fd(&trap) == ENCLOSURE_FD) {
        tell_of_enclosure(&trap);
        return;
    }
    trap.owner = owner_of_thread(trap.tid);
    if (!trap.owner) {
        if (trap_is_live(&trap))
            owner_lapse(owner_of_nobody(), REASON_NO_DESCRIPTORS);
        trap_pass(&trap);
        return;
    }
    if (trap.call == CALL_SOCKET_ERROR && trap_fd(&trap) == UNSEEN_LOOKUP_FD)
        resolvers_note_unseen(trap.owner, trap.tid);
    if (trap.call == CALL_LISTEN || trap.call == CALL_IO_URING) {
        owner_follow_exec(trap.owner, trap.tid);
        if (trap.call == CALL_IO_URING)
            owner_notice(trap.owner, "the process sets up io_uring: connections that it dials or "
                                     "accepts through that have no faults");
        else if (nodes_count(tie.board))
            note_listener(&trap);
        trap_pass(&trap);
        return;
    }
    const char *obstacle = attend(&trap);
    if (obstacle) {
        owner_lapse(trap.owner, obstacle);
        trap_pass(&trap);
    }
}

bool supervisor_open(int traps_fd)
{
    static struct watch traps = {.on_ready = on_trap};
    traps.fd = traps_fd;
    traps_open(traps_fd);
    loop_watch(&traps, EPOLLIN);
    return accept_open();
}
