#include "control/hunt/run.h"

#include "control/daemon/daemon.h"
#include "control/launcher/launcher.h"
#include "control/util/clock.h"
#include "control/util/memory.h"
#include "control/util/offspring.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

bool run_read_output(struct run *run)
{
    char piece[TRIAL_OUTPUT_BYTES];
    ssize_t result = read(run->output_pipe[0], piece, sizeof piece);
    if (result <= 0)
        return false;
    size_t size = (size_t)result;
    char *output = run->outcome->output;
    size_t kept = least(run->output_bytes, TRIAL_OUTPUT_BYTES - size);
    run->outcome->output_was_cut |= kept < run->output_bytes;
    memmove(output, output + run->output_bytes - kept, kept);
    for (size_t i = 0; i < size; i++)
        output[kept + i] = (char)(piece[i] ? piece[i] : '?');
    run->output_bytes = kept + size;
    output[run->output_bytes] = '\0';
    return true;
}

static void on_output(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    run_read_output(context);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct run *run = context;
    struct signalfd_siginfo received;
    while (read(fd, &received, sizeof received) > 0)
        run->stopped |= received.ssi_signo == SIGTERM;

    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct program *program = pid == run->server.pid ? &run->server : &run->foreground;
        if (pid == program->pid && !program->ended)
            *program = (struct program){.pid = pid, .ended = true, .status = status};
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

bool run_wait_for(struct run *run, bool (*done)(struct run *), uint64_t limit_ns,
                  uint64_t interval_ns)
{
    struct event *timer = must(evtimer_new(run->base, on_timer, NULL));
    uint64_t start_ns = clock_now_ns();
    bool reached;
    while (!(reached = done(run)) && !run->stopped) {
        uint64_t spent_ns = clock_now_ns() - start_ns;
        if (spent_ns >= limit_ns)
            break;
        struct timeval pause = clock_timeval(least(limit_ns - spent_ns, interval_ns));
        evtimer_add(timer, &pause);
        event_base_loop(run->base, EVLOOP_ONCE);
    }
    event_free(timer);
    return reached;
}

static bool server_failed(const struct run *run)
{
    return run->server.ended && run->server.status != 0;
}

/* A server that daemonizes exits with 0 and leaves a process behind. */
bool run_server_is_gone(struct run *run)
{
    return server_failed(run) || (run->server.ended && !offspring_exist());
}

bool run_has_lost_server(struct run *run)
{
    return server_failed(run) || run->fallen_service.ended;
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    ((struct run *)context)->is_fd_ready = true;
}

static bool is_ready_or_lost(struct run *run)
{
    return run->is_fd_ready || run->foreground.ended || run_has_lost_server(run);
}

bool run_wait_for_fd(struct run *run, int fd, bool to_write, uint64_t limit_ns)
{
    struct event *ready =
        must(event_new(run->base, fd, to_write ? EV_WRITE : EV_READ, on_ready, run));
    run->is_fd_ready = false;
    if (fd >= 0)
        event_add(ready, NULL);
    run_wait_for(run, is_ready_or_lost, limit_ns, NEVER);
    event_free(ready);
    return run->is_fd_ready;
}

bool run_has_fired(struct run *run)
{
    size_t count = json_array_size(run->trial->rules);
    if (count && run->daemon)
        daemon_drain_events(run->daemon);
    return memchr(run->outcome->fired, true, count) != NULL;
}

void run_lift_faults(struct run *run)
{
    json_t *none = must(json_array());
    if (!run->are_faults_lifted)
        daemon_replace_rules(run->daemon, none, &(struct daemon_error){0});
    run->are_faults_lifted = true;
    json_decref(none);
}

/* Puts `snag run` in front of the arguments. A new reference. */
static json_t *relayed(const struct run *run, const json_t *arguments)
{
    json_t *line = must(json_pack("[osssssos]", json_string_nocheck(proc_own_file()), "run",
                                  "--attach", "--relay", "--force", "--socket",
                                  json_string_nocheck(daemon_socket_path(run->daemon)), "--"));
    json_array_extend(line, (json_t *)arguments);
    return line;
}

static void export_number(const char *name, unsigned number)
{
    char *text = text_printf("%u", number);
    setenv(name, text, true);
    free(text);
}

static pid_t spawn(const json_t *arguments, char *const *environment, int output_fd)
{
    char **argv = subject_vector(arguments);
    pid_t pid = offspring_start(argv, environment, output_fd);
    free(argv);
    return pid;
}

bool run_start(struct run *run, struct program *program, const json_t *arguments, bool is_faulted)
{
    if (run->server_port > 0)
        export_number("SNAG_SERVER_PORT", (unsigned)run->server_port);
    bool is_relayed = is_faulted && run->trial->subject->is_relayed;
    bool preloaded = is_faulted && !is_relayed;
    json_t *more = preloaded ? daemon_variables(run->daemon, NULL, false) : NULL;
    if (preloaded && !more) {
        snprintf(run->outcome->error, sizeof run->outcome->error, NO_VARIABLES_FORMAT);
        return false;
    }
    char **environment =
        preloaded
            ? launcher_environment(&(struct attaching){
                  daemon_socket_path(run->daemon), run->bench->library, more, .is_relayed = false})
            : environ;
    json_decref(more);
    json_t *line = is_relayed ? relayed(run, arguments) : NULL;
    *program =
        (struct program){.pid = spawn(line ? line : arguments, environment, run->output_pipe[1])};
    if (program->pid < 0)
        snprintf(run->outcome->error, sizeof run->outcome->error, "cannot run %s: %m",
                 json_string_value(json_array_get(arguments, 0)));
    json_decref(line);
    if (preloaded)
        launcher_free(environment);
    return program->pid > 0;
}

bool run_start_shell(struct run *run, struct program *program, const json_t *command,
                     bool is_faulted)
{
    json_t *arguments = subject_shell_arguments(json_string_value(command));
    bool started = run_start(run, program, arguments, is_faulted);
    json_decref(arguments);
    return started;
}

static struct event_base *new_precise_base(void)
{
    struct event_config *config = must(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *base = must(event_base_new_with_config(config));
    event_config_free(config);
    return base;
}

bool run_open(struct run *run)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    char *scratch = text_printf("%s/case", run->bench->folder);
    setenv("SNAG_CASE_DIR", scratch, true);
    export_number("SNAG_WORKER", run->bench->worker);
    int signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    bool ready = signal_fd >= 0 && mkdir(scratch, 0700) == 0 &&
                 pipe2(run->output_pipe, O_CLOEXEC) == 0 &&
                 fcntl(run->output_pipe[0], F_SETFL, O_NONBLOCK) == 0;
    if (!ready)
        snprintf(run->outcome->error, sizeof run->outcome->error, "cannot prepare %s: %m", scratch);
    free(scratch);
    if (!ready)
        return false;

    run->base = new_precise_base();
    run->output =
        must(event_new(run->base, run->output_pipe[0], EV_READ | EV_PERSIST, on_output, run));
    run->signalled = must(event_new(run->base, signal_fd, EV_READ | EV_PERSIST, on_signal, run));
    event_add(run->output, NULL);
    event_add(run->signalled, NULL);
    return true;
}

void run_close(struct run *run)
{
    event_free(run->output);
    event_free(run->signalled);
    event_base_free(run->base);
}
