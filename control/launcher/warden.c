#include "control/launcher/warden.h"

#include "control/daemon/socket_path.h"
#include "control/daemon/wardens.h"
#include "control/launcher/members.h"
#include "control/launcher/readiness.h"
#include "control/util/clock.h"
#include "control/util/inherited.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/offspring.h"
#include "control/util/text.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_GRACE_NS (10 * NS_PER_S)
#define TICK_MS 5
#define LONGEST_TICK_MS 100
#define IDLE_MS 1000
#define NO_ORDER (-1)

static struct {
    const struct ward *ward;
    struct family family;
    enum node_state state;
    int signal_fd;
    int tie_fd;  /* or -1 */
    int call_fd; /* on which the daemon is to give the tie, or -1 */
    bool has_children;
    bool has_listened; /* a run is ready again once it does, if it ever has */
    bool is_ending;
    bool told_of_orphans;
} warden = {.tie_fd = -1, .call_fd = -1};

static bool is_service(void)
{
    return warden.ward->service_fd >= 0;
}

static bool is_down(void)
{
    return warden.state == NODE_STOPPED || warden.state == NODE_EXITED;
}

/* Takes over `problem`, which may be NULL. */
static void report(bool is_answer, char *problem)
{
    struct warden_report report = {warden.state, is_answer,
                                   .wait_status = warden.family.wait_status};
    if (problem)
        (void)snprintf(report.problem, sizeof report.problem, "%s %s", warden.ward->name, problem);
    send(warden.tie_fd, &report, sizeof report, MSG_NOSIGNAL);
    free(problem);
}

static void resume(void)
{
    if (warden.state != NODE_PAUSED)
        return;
    members_signal(SIGCONT, 0);
    warden.state = NODE_RUNNING;
}

static void pass_signal(const struct signalfd_siginfo *received)
{
    int number = (int)received->ssi_signo;
    bool asks_to_stop = family_asks_to_stop(number);
    if (is_service() || is_down()) {
        warden.is_ending |= asks_to_stop;
        if (asks_to_stop && !is_service())
            warden.family.wait_status = W_EXITCODE(0, number);
        return;
    }
    if (warden.family.command_pid || warden.ward->stays)
        warden.is_ending |= !family_signal(&warden.family, received);
    else
        warden.is_ending |= asks_to_stop;
    if (asks_to_stop)
        resume();
}

/* Returns whether a child has ended. */
static bool take_signals(void)
{
    bool has_reaped = false;
    for (struct signalfd_siginfo received;
         read(warden.signal_fd, &received, sizeof received) > 0;) {
        if (!warden.ward->stays) /* what the command leaves behind is not for us to stop */
            warden.family.stop_signal = 0;
        has_reaped |= received.ssi_signo == SIGCHLD;
        if (received.ssi_signo == SIGCHLD)
            warden.has_children = family_reap(&warden.family);
        else
            pass_signal(&received);
    }
    return has_reaped;
}

/* Each look at the members reads all of /proc, so a long wait looks less often. */
static void tick(uint64_t began_ns)
{
    uint64_t pause_ms = least((clock_now_ns() - began_ns) / NS_PER_MS / 20, LONGEST_TICK_MS);
    poll(&(struct pollfd){warden.signal_fd, POLLIN, 0}, 1, (int)greatest(pause_ms, TICK_MS));
    take_signals();
}

static int next_order(int flags)
{
    uint8_t order = ORDER_END;
    bool is_none = warden.tie_fd < 0 ||
                   (recv(warden.tie_fd, &order, 1, flags | MSG_DONTWAIT) < 0 && errno == EAGAIN);
    return is_none ? NO_ORDER : order;
}

static void stop(uint64_t grace_ns)
{
    uint64_t began_ns = clock_now_ns();
    uint64_t deadline_ns = began_ns + grace_ns;
    json_t *asked = must(json_object());
    warden.has_listened = warden.has_listened || (!is_service() && members_listen(0));
    warden.state = NODE_STOPPED;
    while (clock_now_ns() < deadline_ns && next_order(MSG_PEEK) != ORDER_KILL &&
           members_ask_to_end(asked))
        tick(began_ns);
    if (grace_ns && clock_now_ns() >= deadline_ns)
        message("%s has not ended within 10 s of SIGTERM, so it is killed", warden.ward->name);
    while (members_signal(SIGKILL, 0))
        tick(began_ns);
    json_decref(asked);
    for (int turns = 0; warden.family.command_pid && turns < IDLE_MS / TICK_MS; turns++)
        tick(clock_now_ns());
}

static char *describe_end(const char *when)
{
    int status = warden.family.wait_status;
    if (WIFSIGNALED(status))
        return text_printf("has ended by SIG%s%s", sigabbrev_np(WTERMSIG(status)) ?: "RT", when);
    return text_printf("has ended with status %d%s", WEXITSTATUS(status), when);
}

static bool is_called_off(void)
{
    int order = next_order(MSG_PEEK);
    return warden.is_ending || order == ORDER_STOP || order == ORDER_KILL ||
           order == ORDER_RESTART || order == ORDER_END;
}

/* Returns why it is not ready, for free(), or NULL. */
static char *await_readiness(void)
{
    struct readiness readiness = readiness_begin(warden.ward->ready, &warden.family);
    uint64_t began_ns = clock_now_ns();
    char *problem = NULL;
    for (; !problem && !readiness_is_reached(&readiness); tick(began_ns)) {
        bool is_gone = !warden.family.command_pid && !members_signal(0, warden.family.check_pid);
        /* A job that has done its work is ready if its check says so. */
        if (is_gone && (warden.family.wait_status || !readiness_may_follow_end(&readiness)))
            problem = describe_end(" before it was ready");
        else if (is_called_off())
            problem = text_printf("was stopped before it was ready");
        else if (clock_now_ns() >= began_ns + warden.ward->ready_ns)
            problem = readiness_explain(&readiness, warden.ward->ready_ns);
    }
    readiness_end(&readiness);
    return problem;
}

static char *start(void)
{
    family_clear(&warden.family);
    warden.state = NODE_STARTING;
    report(false, NULL);
    warden.has_children = family_start(&warden.family, &warden.ward->launch);
    bool waits = is_service() || warden.ward->ready || warden.has_listened;
    char *problem = !warden.has_children ? text_printf("cannot be started")
                    : waits              ? await_readiness()
                                         : NULL;
    bool is_alive = members_signal(0, 0) || (!problem && !is_service());
    warden.state = is_alive ? NODE_RUNNING : is_service() ? NODE_EXITED : NODE_STOPPED;
    return problem;
}

/* Returns why it could not, for free(), or NULL. */
static char *obey(enum order order)
{
    if (is_down() && (order == ORDER_PAUSE || order == ORDER_RESUME))
        return text_printf("is not running; start it first");
    if (warden.state == NODE_PAUSED && order == ORDER_START)
        return text_printf("is paused; resume or restart it");
    if (order == ORDER_PAUSE) {
        warden.state = NODE_PAUSED;
        for (uint64_t began_ns = clock_now_ns(); members_pause() && warden.state == NODE_PAUSED;)
            tick(began_ns);
    }
    if (order == ORDER_RESUME)
        resume();
    if (order == ORDER_STOP || order == ORDER_KILL || order == ORDER_RESTART)
        stop(order == ORDER_KILL ? 0 : STOP_GRACE_NS);
    if (order == ORDER_RESTART || (order == ORDER_START && is_down()))
        return start();
    if (is_down() && !is_service() && !warden.ward->is_quiet)
        message("%s is stopped; 'snag service %s start' starts it again, and Ctrl-C ends this",
                warden.ward->name, warden.ward->name);
    return NULL;
}

static void call_daemon(void)
{
    char *request = text_printf("GET " WARDEN_PATH "%s HTTP/1.0\r\n\r\n", warden.ward->name);
    warden.call_fd = socket_path_dial(warden.ward->socket_path);
    send(warden.call_fd, request, strlen(request), MSG_NOSIGNAL);
    free(request);
}

static void take_tie(void)
{
    struct parcel parcel;
    char reply[sizeof ATTACH_REPLY];
    if (recvmsg(warden.call_fd, parcel_expect(&parcel, reply, sizeof reply), MSG_CMSG_CLOEXEC) > 0)
        warden.tie_fd = parcel_descriptor(&parcel);
    close(warden.call_fd);
    warden.call_fd = -1;
}

static void lose_daemon(void)
{
    warden.is_ending |= is_service() || is_down();
    resume();
    if (is_service())
        return;
    close(warden.tie_fd);
    warden.tie_fd = -1;
}

static void notice_end(void)
{
    if (is_down() || warden.family.command_pid)
        return;
    if (!is_service()) {
        warden.is_ending |=
            !warden.has_children || (!warden.ward->stays && family_has_orphans(&warden.family));
    } else if (!members_signal(0, 0)) {
        warden.state = NODE_EXITED;
        report(false, describe_end(""));
    }
}

static void idle(void)
{
    if (warden.ward->name && warden.tie_fd < 0 && warden.call_fd < 0)
        call_daemon();
    if (warden.ward->stays && warden.family.stopped && !is_down() && !warden.ward->is_quiet &&
        !warden.told_of_orphans)
        warden.told_of_orphans =
            family_tell_of_orphans(&warden.family, warden.ward->launch.argv[0]);
}

static void serve(void)
{
    while (!warden.is_ending) {
        struct pollfd fds[] = {
            {warden.signal_fd, POLLIN, 0}, {warden.tie_fd, POLLIN, 0}, {warden.call_fd, POLLIN, 0}};
        if (!poll(fds, sizeof fds / sizeof *fds, IDLE_MS))
            idle();
        if (fds[2].revents)
            take_tie();
        bool has_changed = take_signals();
        int order = next_order(0);
        if (order >= ORDER_END)
            lose_daemon();
        else if (order != NO_ORDER)
            report(true, obey(order));
        if (has_changed || order != NO_ORDER)
            notice_end();
    }
}

/* A relay's keeper sends what is left of the service's bytes, and then ends by itself. */
static void end_service(void)
{
    stop(STOP_GRACE_NS);
    for (uint64_t began_ns = clock_now_ns(); family_reap(&warden.family) &&
                                             next_order(MSG_PEEK) != ORDER_KILL &&
                                             clock_now_ns() < began_ns + STOP_GRACE_NS;)
        tick(began_ns);
    offspring_kill_all();
}

static void let_go_unless_stderr(int fd)
{
    if (fd != STDERR_FILENO)
        inherited_let_go(fd);
}

int warden_run(const struct ward *ward)
{
    warden.ward = ward;
    warden.signal_fd = family_take_signals();
    warden.tie_fd = ward->service_fd;
    warden.state = is_service() ? NODE_STOPPED : NODE_RUNNING;
    if (!is_service()) {
        idle();
        if (!family_start(&warden.family, &ward->launch))
            return EXIT_FAILURE;
    }
    if (!ward->name) /* it will start nothing else */
        inherited_each(let_go_unless_stderr);
    serve();
    if (is_service())
        end_service();
    int wait_status = is_service() ? 0 : warden.family.wait_status;
    family_clear(&warden.family);
    return family_mirror_status(wait_status);
}
