#include "control/hunt/trial.h"

#include "control/daemon/daemon.h"
#include "control/launcher/launcher.h"
#include "control/util/clock.h"
#include "control/util/listeners.h"
#include "control/util/memory.h"
#include "control/util/offspring.h"
#include "control/util/proc.h"
#include "control/util/text.h"

#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_NS NS_PER_MS
/* A dying server closes its sockets, and so ends the workload, before it can be waited for. */
#define SERVER_DEATH_NS (100 * NS_PER_MS)
#define SERVER_STOP_NS NS_PER_S
#define CLOSES_NS (200 * NS_PER_MS)

#define LONGEST_CASE_TIMES 3
#define SLOWING_EFFECTS                                                                            \
    (BIT(EFFECT_DELAY) | BIT(EFFECT_BANDWIDTH) | BIT(EFFECT_DRIP) | BIT(EFFECT_LOSS))

struct program {
    pid_t pid;
    bool ended;
    int status;
};

struct run {
    const struct trial *trial;
    const struct bench *bench;
    struct outcome *outcome;
    struct event_base *base;
    struct daemon *daemon;
    int output_pipe[2];
    size_t output_bytes;
    long open_connections;
    long open_accepted; /* of those */
    bool stopped;
    bool is_slowed;
    struct program server;
    struct program foreground; /* the command, and then each oracle */
    int server_port;
    struct services services;
    bool is_starting;              /* the services */
    struct program fallen_service; /* the first that has ended by itself */
};

json_t *trial_shell_arguments(const char *command)
{
    return must(json_pack("[sso]", "/bin/sh", "-c", json_string_nocheck(command)));
}

char **subject_vector(const json_t *arguments)
{
    char **vector = allocate(json_array_size(arguments) + 1, sizeof *vector);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        vector[i] = (char *)json_string_value(json_array_get(arguments, i));
    return vector;
}

void subject_free(struct subject *subject)
{
    json_decref(subject->command);
    json_decref(subject->server);
    json_decref(subject->oracles);
}

void subject_free_options(struct subject *subject)
{
    json_decref(subject->option_words);
    free(subject->tls.ca_files.items);
    services_free_options(&subject->services);
}

static int rule_index(const json_t *rules, const char *id)
{
    for (size_t i = 0; id && i < json_array_size(rules); i++)
        if (strcmp(id, json_string_value(json_object_get(json_array_get(rules, i), "id"))) == 0)
            return (int)i;
    return -1;
}

static bool is_service(const struct run *run, const char *node)
{
    return services_find(&run->trial->subject->services.commands, node);
}

static void on_service_end(int wait_status, void *context)
{
    struct run *run = context;
    if (wait_status && !run->fallen_service.ended)
        run->fallen_service = (struct program){.ended = true, .status = wait_status};
}

static void on_event(const struct daemon_event *event, void *context)
{
    struct run *run = context;
    struct outcome *outcome = run->outcome;
    if (run->is_starting)
        return;
    int rule = rule_index(run->trial->rules, event->rule);
    if (rule >= 0 && event->raw.type == EVENT_FAULT)
        outcome->fired[rule] = true;
    run->is_slowed |= event->raw.type == EVENT_FAULT && (event->raw.effects & SLOWING_EFFECTS);
    int opened = is_service(run, event->raw.node_name)
                     ? 0
                     : (event->raw.type == EVENT_OPENED) - (event->raw.type == EVENT_CLOSED);
    run->open_connections += opened;
    run->open_accepted += event->raw.ends.side == SIDE_SERVER ? opened : 0;
    if (outcome->sighting_count < TRIAL_EVENTS_MAX)
        outcome->sightings[outcome->sighting_count++] = (struct sighting){event->raw, rule};
}

static bool read_output(struct run *run)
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
    read_output(context);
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

/* Turns the loop until `done`, which is asked at least every `interval_ns`. False if time ran out
 * or the run was stopped. */
static bool wait_for(struct run *run, bool (*done)(struct run *), uint64_t limit_ns,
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

/* Puts `snag run` in front of the arguments. A new reference. */
static json_t *relayed(const struct run *run, const json_t *arguments)
{
    json_t *line = must(json_pack("[osssssos]", json_string_nocheck(proc_own_file()), "run",
                                  "--attach", "--relay", "--force", "--socket",
                                  json_string_nocheck(daemon_socket_path(run->daemon)), "--"));
    json_array_extend(line, (json_t *)arguments);
    return line;
}

static void export_variables(const struct run *run)
{
    char *variables[] = {
        text_printf("SNAG_WORKER=%u", run->bench->worker),
        text_printf("SNAG_CASE_DIR=%s/case", run->bench->folder),
        run->server_port > 0 ? text_printf("SNAG_SERVER_PORT=%d", run->server_port) : NULL,
    };
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (variables[i]) {
            char *value = strchr(variables[i], '=');
            *value++ = '\0';
            setenv(variables[i], value, true);
            free(variables[i]);
        }
}

static pid_t spawn(const json_t *arguments, char *const *environment, int output_fd)
{
    char **argv = subject_vector(arguments);
    pid_t pid = offspring_start(argv, environment, output_fd);
    free(argv);
    return pid;
}

static bool start(struct run *run, struct program *program, const json_t *arguments,
                  bool is_faulted)
{
    export_variables(run);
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

static bool start_shell(struct run *run, struct program *program, const json_t *command,
                        bool is_faulted)
{
    json_t *arguments = trial_shell_arguments(json_string_value(command));
    bool started = start(run, program, arguments, is_faulted);
    json_decref(arguments);
    return started;
}

static bool find_listener(struct run *run)
{
    json_t *stats = daemon_stats(run->daemon);
    const json_t *processes = json_object_get(stats, "processes");
    int port = PORT_NONE;
    for (size_t i = 0; port <= PORT_UNIX && i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (is_service(run, json_string_value(json_object_get(process, "node"))))
            continue;
        int found = listeners_find_port((pid_t)json_integer_value(json_object_get(process, "pid")));
        port = found > port ? found : port;
    }
    json_decref(stats);
    /* A server that ignores the library is never listed, and must not be waited for in vain. */
    if (port == PORT_NONE && !run->server.ended)
        port = listeners_find_port(run->server.pid);
    run->server_port = port;
    return port != PORT_NONE;
}

static bool server_failed(struct run *run)
{
    return run->server.ended && run->server.status != 0;
}

static bool server_ended(struct run *run)
{
    return run->server.ended;
}

/* A server that daemonizes exits with 0 and leaves a process behind. */
static bool server_is_gone(struct run *run)
{
    return server_failed(run) || (run->server.ended && !offspring_exist());
}

static bool server_listens_or_is_gone(struct run *run)
{
    return server_is_gone(run) || find_listener(run);
}

static bool service_has_fallen(struct run *run)
{
    return run->fallen_service.ended;
}

static bool foreground_ended(struct run *run)
{
    return run->foreground.ended;
}

static bool command_is_over(struct run *run)
{
    return run->foreground.ended || server_failed(run) || run->fallen_service.ended;
}

/* Until it has closed the workload's connections, the server may yet die of a fault on them. */
static bool server_is_done(struct run *run)
{
    daemon_drain_events(run->daemon);
    return server_is_gone(run) ||
           (run->trial->wait_for_closes ? run->open_connections : run->open_accepted) <= 0;
}

static json_int_t moved_bytes(struct run *run)
{
    json_t *stats = daemon_stats(run->daemon);
    const json_t *bytes = json_object_get(stats, "bytes");
    json_int_t total = json_integer_value(json_object_get(bytes, "up")) +
                       json_integer_value(json_object_get(bytes, "down"));
    json_decref(stats);
    return total;
}

/* Past its time, a command gets a quarter more for as long as the last has seen bytes move. One
 * that never ends so is in a loop, unless a fault has slowed it. */
static bool await_command(struct run *run)
{
    uint64_t quarter_ns = run->trial->subject->case_time_ns / 4;
    if (wait_for(run, command_is_over, run->trial->subject->case_time_ns - quarter_ns, NEVER))
        return true;
    for (int quarters = 3; quarters < 4 * LONGEST_CASE_TIMES; quarters++) {
        json_int_t before = moved_bytes(run);
        if (wait_for(run, command_is_over, quarter_ns, NEVER))
            return true;
        if (run->stopped || moved_bytes(run) == before)
            return false;
    }
    run->outcome->was_moving = run->is_slowed;
    return false;
}

static struct failure run_server_and_command(struct run *run)
{
    const struct subject *subject = run->trial->subject;
    if (subject->server) {
        if (!start_shell(run, &run->server, subject->server, true))
            return failure_none();
        if (!wait_for(run, server_listens_or_is_gone, subject->case_time_ns, POLL_NS))
            return failure_by_hang(true);
        if (server_is_gone(run))
            return failure_of_server(run->server.status);
    }
    if (!start(run, &run->foreground, subject->command, !subject->server))
        return failure_none();
    bool in_time = await_command(run);

    if (subject->server && in_time) {
        if (run->foreground.status != 0 || !find_listener(run))
            wait_for(run, server_is_gone, SERVER_DEATH_NS, NEVER);
        else
            wait_for(run, server_is_done, CLOSES_NS, POLL_NS);
    }
    if (subject->server && server_is_gone(run))
        return failure_of_server(run->server.status);
    if (subject->services.commands.count && in_time && run->foreground.status != 0)
        wait_for(run, service_has_fallen, SERVER_DEATH_NS, NEVER);
    if (run->fallen_service.ended)
        return failure_of_server(run->fallen_service.status);
    if (run->outcome->was_moving)
        return failure_none();
    return in_time ? failure_of_command(run->foreground.status) : failure_by_hang(false);
}

/* An oracle's objection says more than an exit status, so it takes that one's place. */
static void consult_oracles(struct run *run)
{
    const struct subject *subject = run->trial->subject;
    if (!run->foreground.ended || !WIFEXITED(run->foreground.status) || server_is_gone(run) ||
        run->fallen_service.ended)
        return;
    char *status = text_printf("%d", WEXITSTATUS(run->foreground.status));
    setenv("SNAG_EXIT_STATUS", status, true);
    free(status);

    for (size_t i = 0; i < json_array_size(subject->oracles) && !run->stopped; i++) {
        if (!start_shell(run, &run->foreground, json_array_get(subject->oracles, i), false))
            return;
        bool in_time = wait_for(run, foreground_ended, subject->case_time_ns, NEVER);
        if (!in_time || run->foreground.status != 0) {
            run->outcome->failure = failure_of_oracle((unsigned)i + 1);
            return;
        }
    }
}

static bool open_daemon(struct run *run)
{
    char *socket_path = text_printf("%s/socket", run->bench->folder);
    json_t *document = must(json_pack("{sO}", "rules", run->trial->rules));
    struct daemon_options options = {
        .socket_path = socket_path,
        .seed = run->trial->seed,
        .document = document,
        .trace = true,
        .is_starting = run->trial->subject->services.commands.count,
        .ends_last = true,
        .tls = run->trial->subject->tls,
        .on_event = on_event,
        .on_service_end = on_service_end,
        .context = run,
    };
    struct daemon_error error;
    run->daemon = daemon_open(run->base, &options, &error);
    if (!run->daemon)
        snprintf(run->outcome->error, sizeof run->outcome->error, "%s", error.text);
    json_decref(document);
    free(socket_path);
    return run->daemon != NULL;
}

/* No fault acts until the services are ready, and nothing before that is aimed at. */
static bool get_under_way(struct run *run)
{
    export_variables(run);
    run->is_starting = run->trial->subject->services.commands.count;
    struct service_site site = {run->daemon, run->base, run->bench->library, run->output_pipe[1],
                                &run->stopped};
    if (!services_start(&run->services, &run->trial->subject->services, &site)) {
        snprintf(run->outcome->error, sizeof run->outcome->error, "%s",
                 run->services.problem ?: "");
        return false;
    }
    daemon_note_ready(run->daemon);
    run->is_starting = false;
    return true;
}

static void run_to_the_end(struct run *run)
{
    if (!open_daemon(run))
        return;
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* not before, or the daemon's relay would be one */
    run->outcome->failure = get_under_way(run) ? run_server_and_command(run) : failure_none();
    /* What a hung program does once the faults are lifted is no part of the outcome. */
    if (run->foreground.pid > 0 && !run->foreground.ended)
        offspring_kill_all();
    if (!run->trial->subject->server && run->trial->wait_for_closes)
        daemon_drain_connections(run->daemon, run->base);
    daemon_drain_events(run->daemon);
    daemon_close(run->daemon);

    bool command_ended = run->foreground.ended;
    consult_oracles(run);
    if (command_ended && run->server.pid > 0 && !run->server.ended) {
        kill(-run->server.pid, SIGTERM);
        wait_for(run, server_ended, SERVER_STOP_NS, NEVER);
    }
    offspring_kill_all();
    while (read_output(run))
        continue;
    /* What the services say as they end is no part of the outcome, and must not fill the pipe. */
    fcntl(run->output_pipe[1], F_SETFL, O_NONBLOCK);
    services_end(&run->services, SERVER_STOP_NS, -1);
    run->outcome->finished = !run->stopped && !run->outcome->error[0];
}

static struct event_base *new_precise_base(void)
{
    struct event_config *config = must(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *base = must(event_base_new_with_config(config));
    event_config_free(config);
    return base;
}

void trial_run(const struct trial *trial, const struct bench *bench, struct outcome *outcome)
{
    struct run run = {.trial = trial, .bench = bench, .outcome = outcome};
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    char *scratch = text_printf("%s/case", bench->folder);
    int signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    bool ready = signal_fd >= 0 && mkdir(scratch, 0700) == 0 &&
                 pipe2(run.output_pipe, O_CLOEXEC) == 0 &&
                 fcntl(run.output_pipe[0], F_SETFL, O_NONBLOCK) == 0;
    if (!ready)
        snprintf(outcome->error, sizeof outcome->error, "cannot prepare %s: %m", scratch);
    free(scratch);
    if (!ready)
        return;

    run.base = new_precise_base();
    struct event *output =
        must(event_new(run.base, run.output_pipe[0], EV_READ | EV_PERSIST, on_output, &run));
    struct event *signalled =
        must(event_new(run.base, signal_fd, EV_READ | EV_PERSIST, on_signal, &run));
    event_add(output, NULL);
    event_add(signalled, NULL);
    run_to_the_end(&run);
    event_free(output);
    event_free(signalled);
    event_base_free(run.base);
}
