#include "control/relay/keeper.h"

#include "control/launcher/family.h"
#include "control/relay/desk.h"
#include "control/relay/enclose.h"
#include "control/relay/owner.h"
#include "control/relay/relay.h"
#include "control/relay/supervisor.h"
#include "control/relay/tie.h"
#include "control/relay/unix_use.h"
#include "control/tls/desk_socket.h"
#include "control/util/inherited.h"
#include "control/util/message.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    pid_t parent;
    pid_t command_pid; /* 0 once it has ended */
    bool is_tied;
    struct watch channel;
    struct watch signals;
} keeper;

static void tell_parent(int number)
{
    send(keeper.channel.fd, &number, sizeof number, MSG_NOSIGNAL);
}

static void on_signal(struct watch *watch, uint32_t events)
{
    (void)events;
    struct signalfd_siginfo received;
    if (read(watch->fd, &received, sizeof received) != sizeof received ||
        received.ssi_signo != SIGCHLD)
        return;
    int status = 0;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == keeper.command_pid) {
            keeper.command_pid = 0;
            tell_parent(status);
        }
    if (getppid() == keeper.parent)
        kill(keeper.parent, SIGCHLD);
    if (pid < 0)
        relay_end();
}

static void on_parent_gone(struct watch *watch, uint32_t events)
{
    (void)events;
    loop_close(watch);
    if (keeper.is_tied && keeper.command_pid)
        kill(keeper.command_pid, SIGKILL);
}

static void tell_if_connection(int fd)
{
    struct owner *command = owner_of_thread(keeper.command_pid);
    if (command)
        owner_notice_stray(command, fd);
}

/* The processes below report their trust files to the relay that has their connections. */
static void open_own_desk(void)
{
    int fd = desk_socket_open(&tie.tls->desk);
    if (fd >= 0)
        desk_open(fd);
    else
        message("--tls: cannot make a Unix socket, so only variables carry trust: %m");
}

static int start_command(const void *command)
{
    char *const *argv = command;
    family_restore_signals();
    return family_exec(&(struct launch){.program = argv[0], .argv = argv, .environment = environ});
}

int keeper_run(int channel, bool is_tied, char *const *command)
{
    keeper.parent = getppid();
    keeper.is_tied = is_tied;
    keeper.channel = (struct watch){channel, on_parent_gone};
    keeper.signals = (struct watch){family_take_signals(), on_signal};
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct enclosed child;
    char *problem = enclose_child(&child, start_command, command);
    if (problem) {
        message("%s", problem);
        free(problem);
        return EXIT_FAILURE;
    }
    /* A signal to CMD's group must not stop or kill the relay of a process outside it. */
    setsid();
    tell_parent(keeper.command_pid = child.pid);
    if (!relay_open(unix_use_review) || keeper.signals.fd < 0 || !supervisor_open(child.traps_fd))
        return EXIT_FAILURE;
    if (tie.tls)
        open_own_desk();
    owner_of_thread(child.pid); /* it is listed from the start */
    inherited_each(tell_if_connection);
    inherited_each(inherited_let_go);
    loop_watch(&keeper.channel, EPOLLRDHUP);
    loop_watch(&keeper.signals, EPOLLIN);
    relay_run();
    return EXIT_SUCCESS;
}
