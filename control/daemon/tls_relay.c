#include "control/daemon/tls_relay.h"

#include "control/daemon/failure.h"
#include "control/tls/desk_socket.h"
#include "control/tls/variables.h"
#include "control/util/memory.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct tls_relay *tls_relay_open(const struct tls_options *options, struct daemon_error *error)
{
    char *problem = NULL;
    struct tls_settings *settings = tls_settings_make(options, &problem);
    if (!settings) {
        daemon_fail(error, DAEMON_BAD_OPTION, "%s", problem);
        free(problem);
        return NULL;
    }
    struct tls_relay *relay = allocate(1, sizeof *relay);
    *relay = (struct tls_relay){settings, -1, desk_socket_open(&settings->desk), .channel = -1};
    if (relay->desk_fd < 0)
        daemon_fail(error, DAEMON_FAILED, "--tls: cannot make a Unix socket: %m");
    else if (!variables_open_folder(settings))
        daemon_fail(error, DAEMON_FAILED, "--tls: cannot make a folder in TMPDIR or /tmp: %m");
    else if ((relay->settings_fd = tls_settings_pack(settings)) < 0)
        daemon_fail(error, DAEMON_FAILED, "--tls: cannot make a file in memory: %m");
    else
        return relay;
    tls_relay_close(relay);
    return NULL;
}

/* The process that this starts leaves the relay behind. Returns its wait status, or -1. */
static int spawn(int desk_fd, int channel, const char *socket_path)
{
    char *argv[] = {"snag",
                    "_desk",
                    text_printf("%d", desk_fd),
                    text_printf("%d", channel),
                    (char *)socket_path,
                    NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, desk_fd, desk_fd); /* this clears close-on-exec */
    posix_spawn_file_actions_adddup2(&files, channel, channel);
    pid_t pid;
    int status = -1;
    errno = posix_spawn(&pid, proc_own_file(), &files, NULL, argv, environ);
    if (!errno && waitpid(pid, &status, 0) < 0)
        status = 0; /* SIGCHLD is ignored */
    posix_spawn_file_actions_destroy(&files);
    free(argv[2]);
    free(argv[3]);
    return status;
}

bool tls_relay_start(struct tls_relay *relay, const char *socket_path, struct daemon_error *error)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
        return daemon_fail(error, DAEMON_FAILED, "--tls: cannot make a Unix socket: %m");
    relay->channel = channel[0];
    int status = spawn(relay->desk_fd, channel[1], socket_path);
    if (status)
        daemon_fail(error, DAEMON_FAILED,
                    status < 0 ? "--tls: cannot start the relay: %m"
                               : "--tls: the relay cannot run");
    close(channel[1]);
    close(relay->desk_fd);
    relay->desk_fd = -1;
    return !status;
}

static void on_drained(evutil_socket_t fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

/* A byte is the request, and the relay closes the channel as its answer. */
void tls_relay_drain(struct tls_relay *relay, struct event_base *base)
{
    struct event *drained = must(event_new(base, relay->channel, EV_READ, on_drained, base));
    relay->may_be_gone = true;
    send(relay->channel, "", 1, MSG_NOSIGNAL);
    event_add(drained, NULL);
    event_base_dispatch(base);
    event_free(drained);
}

bool tls_relay_has_died(struct tls_relay *relay)
{
    if (relay->may_be_gone || recv(relay->channel, &(char){0}, 1, MSG_DONTWAIT) != 0)
        return false;
    return relay->may_be_gone = true;
}

void tls_relay_close(struct tls_relay *relay)
{
    if (!relay)
        return;
    int fds[] = {relay->settings_fd, relay->desk_fd, relay->channel};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    variables_close_folder(relay->settings, relay->is_lent);
    tls_settings_free(relay->settings);
    free(relay);
}
