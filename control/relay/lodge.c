#include "control/relay/lodge.h"

#include "control/relay/desk.h"
#include "control/relay/finish.h"
#include "control/relay/loopback.h"
#include "control/relay/relay.h"
#include "control/relay/tie.h"
#include "control/util/inherited.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define DRAIN_POLL_NS NS_PER_MS
#define LEAVE_POLL_NS (20 * NS_PER_MS)

static struct watch channel;

static void leave_when_done(struct alarm *alarm)
{
    if (!bridges_any(finish_is_draining))
        loop_close(&channel);
    if (bridges_exist())
        loop_set(alarm, loop_now_ns() + (channel.fd < 0 ? LEAVE_POLL_NS : DRAIN_POLL_NS));
    else
        loop_stop();
}

static void on_channel(struct watch *watch, uint32_t events)
{
    static struct alarm alarm = {.ring = leave_when_done};
    (void)events;
    desk_close();
    if (recv(watch->fd, &(char){0}, 1, MSG_DONTWAIT) == 1)
        finish_closed();
    else
        loop_close(watch);
    loop_set(&alarm, loop_now_ns() + DRAIN_POLL_NS); /* the last closes are heard of first */
}

int lodge_run(int desk_fd, int channel_fd)
{
    fcntl(desk_fd, F_SETFD, FD_CLOEXEC);
    fcntl(channel_fd, F_SETFD, FD_CLOEXEC);
    pid_t pid = loopback_open() ? fork() : -1;
    if (pid)
        return pid < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

    sigset_t none;
    sigemptyset(&none);
    setsid();
    (void)signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_SETMASK, &none, NULL);
    inherited_each(inherited_let_go);
    owners_are_hosts();
    if (!relay_open(NULL) || !tie.tls)
        return EXIT_FAILURE;
    channel = (struct watch){channel_fd, on_channel};
    loop_watch(&channel, EPOLLIN | EPOLLET);
    desk_open(desk_fd);
    relay_run();
    return EXIT_SUCCESS;
}
